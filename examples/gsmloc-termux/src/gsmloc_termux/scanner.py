"""The `termux` scanner."""

import json
import shutil
import subprocess
import time
from collections.abc import Iterable, Iterator
from typing import Any

from gsmloc_core import Device, Scan, Scanner, ScannerError, ScannerTimeoutError

PROGRAM = "termux-wifi-scaninfo"
ANSWER_SECONDS = 30
LONGEST_SCAN_MICROSECONDS = 10_000_000


class TermuxScanner(Scanner):
    """`termux:HOST` asks a phone over SSH, and `termux:` is the phone that gsmloc runs on."""

    def __init__(
        self, target: str = "", port: int = 8022, pause: float = 2, timeout: float = 180
    ) -> None:
        super().__init__(target)
        ssh = ["ssh", "-p", str(port), "-o", "BatchMode=yes", "--", target]
        self.command = [*ssh, PROGRAM] if target else [PROGRAM]
        self.pause = max(pause, 0)
        self.timeout = timeout

    def scans(self) -> Iterator[Scan]:
        # Android lists what it last heard, perhaps long ago and elsewhere. Only what joins the
        # list from now on is new. Time stamps count microseconds since the phone started.
        seen, waiting_since = _newest(self._listing()), time.monotonic()
        while True:
            time.sleep(self.pause)
            listing = self._listing()
            newest = _newest(listing)
            since = max(seen, newest - LONGEST_SCAN_MICROSECONDS)
            new = [each for each in listing if each["timestamp"] > since and each["rssi"] < 0]
            seen = newest or seen
            if new:
                levels = {f"wifi:{each['bssid'].lower()}": each["rssi"] for each in new}
                yield Scan(levels, time.time())
                waiting_since = time.monotonic()
            elif time.monotonic() - waiting_since > self.timeout:
                raise ScannerTimeoutError(
                    f"the phone made no Wi-Fi scan in {self.timeout:g} s; "
                    "keep its list of networks open"
                )

    @classmethod
    def devices(cls) -> Iterable[Device]:
        return [Device("This phone's Wi-Fi", "termux:")] if shutil.which(PROGRAM) else []

    def _listing(self) -> list[dict[str, Any]]:
        try:
            done = subprocess.run(
                self.command,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=ANSWER_SECONDS,
                encoding="utf-8",
                errors="replace",
            )
            answer = json.loads(done.stdout)
        except FileNotFoundError:
            raise ScannerError(f"{self.command[0]} is not installed; see the README") from None
        except subprocess.TimeoutExpired:
            raise ScannerTimeoutError("the phone does not answer; is Termux:API on it?") from None
        except ValueError:
            answer = done.stderr.strip().rpartition("\n")[2] or "no list"
        if not isinstance(answer, list):
            raise ScannerError(f"{PROGRAM} gave {answer}; see the README")
        return answer


def _newest(listing: list[dict[str, Any]]) -> int:
    return max((each["timestamp"] for each in listing), default=0)
