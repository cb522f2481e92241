import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from gsmloc_core.launcher import registry
from gsmloc_core.launcher.main import run

# Test processes share the cores, and idle BLAS threads would spin on them.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
# No test may reach the machine's own bus.
os.environ["DBUS_SYSTEM_BUS_ADDRESS"] = f"unix:path={os.devnull}/no-bus"

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def private_store(tmp_path_factory, monkeypatch):
    """No test may touch the developer's own store."""
    monkeypatch.setenv("STATE_DIRECTORY", str(tmp_path_factory.mktemp("state")))
    monkeypatch.delenv("GSMLOC_STORE", raising=False)


@pytest.fixture(scope="session")
def shared():
    """The folder of real recordings, which are not ours to publish."""
    folder = os.environ.get("GSMLOC_SHARED")
    if not folder:
        pytest.skip("GSMLOC_SHARED names no folder of real recordings")
    return Path(folder).resolve()


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def error(self):
        """The one line of an expected failure."""
        assert self.status != 0
        (line,) = self.err.splitlines()
        assert line.startswith("gsmloc: ")
        return line


@pytest.fixture
def gsmloc(capfd):
    """Runs the launcher in this process. With `check`, the default, it must succeed."""

    def call(*arguments, check=True):
        registry.cache_clear()
        capfd.readouterr()
        result = Result(run([str(argument) for argument in arguments]), *capfd.readouterr())
        assert not (check and result.status), result.err
        return result

    return call
