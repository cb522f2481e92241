"""A vendor's program as a source of text."""

import contextlib
import os
import queue
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

GUARD = Path(__file__).with_name("guard.py")


class Child:
    """A running program that ends with `close`, or with this process. Its clock is in UTC."""

    def __init__(self, command: list[str]) -> None:
        # A file, unlike a second pipe, is sure to hold all that was said before a row was printed.
        self._stderr = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        self._read_to = 0
        self._arrived: queue.Queue[bytes] = queue.Queue(maxsize=256)
        self._closed = False
        self._guard = subprocess.Popen(
            [sys.executable, "-I", "-S", GUARD, *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._stderr,
            start_new_session=True,
            # Local time would repeat an hour as summer time ends.
            env=os.environ | {"TZ": "UTC0"},
        )
        self._pump = threading.Thread(target=self._read_stdout, daemon=True)
        self._pump.start()

    def blocks(self, timeout: float) -> Iterator[str]:
        """Runs of whole lines until the program ends. Raises TimeoutError if it falls silent."""
        rest = b""
        while True:
            try:
                chunks = [self._arrived.get(timeout=timeout)]
            except queue.Empty:
                raise TimeoutError from None
            chunks += [self._arrived.get() for _ in range(self._arrived.qsize())]
            lines, newline, rest = b"".join([rest, *chunks]).rpartition(b"\n")
            yield _text(lines + newline)
            if not chunks[-1]:
                return

    def messages(self) -> str:
        """What it has written to standard error since the last call."""
        self._stderr.seek(self._read_to)
        said = self._stderr.read()
        said = said[: said.rfind(b"\n") + 1]
        self._read_to += len(said)
        return _text(said)

    def close(self) -> None:
        self._closed = True
        with self._guard, self._stderr:
            assert self._guard.stdin
            self._guard.stdin.close()
            if self._guard.wait() < 0 and sys.platform != "win32":
                # The guard was killed, so the program is alone in the guard's process group.
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(self._guard.pid, signal.SIGKILL)
            with contextlib.suppress(queue.Empty):
                while True:
                    self._arrived.get_nowait()
            self._pump.join(1)

    def _read_stdout(self) -> None:
        assert self._guard.stdout
        descriptor = self._guard.stdout.fileno()
        while chunk := os.read(descriptor, 1 << 16):
            if not self._closed:
                self._arrived.put(chunk)
        self._arrived.put(b"")


def _text(content: bytes) -> str:
    return content.decode(errors="replace").replace("\r", "")
