"""For tests that run the launcher as a process of its own."""

import sys
import time

import pytest

LAUNCHER = [sys.executable, "-m", "gsmloc_core"]

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)
