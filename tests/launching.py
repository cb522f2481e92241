"""For tests that run the launcher as a process of its own."""

import sys
import time

import pytest

LAUNCHER = [sys.executable, "-m", "gsmloc_core"]

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")


def until(check, seconds=60):
    """The first true result. The limit only ends a test that has failed."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.03)
    return result
