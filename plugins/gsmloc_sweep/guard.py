"""Runs a program for as long as this script's standard input stays open.

The system closes that pipe however its owner ends, even by `kill -9`, on every platform. Without
this, an orphan would keep the receiver busy. It runs on the standard library alone.
"""

import os
import signal
import subprocess
import sys
import threading

GRACE_SECONDS = 2


def main(command: list[str]) -> int:
    finished = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: finished.set())
    signal.signal(signal.SIGINT, lambda *_: finished.set())
    try:
        child = subprocess.Popen(command, stdin=subprocess.DEVNULL)
    except OSError as error:
        print(f"it cannot be run: {error.strerror}", file=sys.stderr)
        return 1

    def watch_owner() -> None:
        os.read(0, 1)
        finished.set()

    def watch_child() -> None:
        child.wait()
        finished.set()

    for watch in (watch_owner, watch_child):
        threading.Thread(target=watch, daemon=True).start()
    finished.wait()
    # Asked first, so that it can release the receiver.
    child.terminate()
    try:
        return child.wait(GRACE_SECONDS)
    except subprocess.TimeoutExpired:
        child.kill()
        return child.wait()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
