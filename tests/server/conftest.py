import shutil
from contextlib import ExitStack
from itertools import count

import pytest

from postgres import postgres, postgres_url  # noqa: F401
from server.harness import RECEIVERS, Broker, Served, trained_site


@pytest.fixture(autouse=True)
def state_folder(tmp_path, monkeypatch):
    """No command that a test runs may open the user's store."""
    monkeypatch.setenv("STATE_DIRECTORY", str(tmp_path / "state"))
    monkeypatch.delenv("GSMLOC_STORE", raising=False)
    return tmp_path / "state"


@pytest.fixture(scope="session")
def original(tmp_path_factory):
    return trained_site(tmp_path_factory.mktemp("original") / "home")


@pytest.fixture(scope="session")
def wired(tmp_path_factory):
    """The same site, surveyed by fixed receivers."""
    return trained_site(tmp_path_factory.mktemp("wired") / "home", RECEIVERS)


@pytest.fixture(scope="session")
def named_site(tmp_path_factory):
    def trained(name, channels):
        config = trained_site(tmp_path_factory.mktemp(name) / name, channels) / "site.yaml"
        config.write_text(config.read_text().replace("Home", name))
        return config.parent

    return trained


@pytest.fixture(scope="session")
def shop(named_site):
    """Another site, which shares no channel with the original."""
    return named_site("Shop", RECEIVERS)


@pytest.fixture
def home(original, tmp_path):
    """A trained site that a test may change."""
    return shutil.copytree(original, tmp_path / "home")


@pytest.fixture(scope="session")
def server(original, tmp_path_factory):
    """One server for the tests that change nothing on disk. Each names devices of its own."""
    with Served(tmp_path_factory.mktemp("server") / "log", original) as served:
        yield served


@pytest.fixture
def serve(tmp_path):
    numbers = count()
    with ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(
            Served(tmp_path / f"log{next(numbers)}", *arguments, **options)
        )


@pytest.fixture
def broker(tmp_path):
    started = Broker(tmp_path)
    yield started
    started.stop()
