from pathlib import Path

import pytest

from gsmloc_server.store import Store
from postgres import postgres, postgres_url  # noqa: F401


@pytest.fixture(autouse=True)
def default_file(tmp_path, monkeypatch):
    monkeypatch.delenv("GSMLOC_STORE", raising=False)
    monkeypatch.setenv("STATE_DIRECTORY", str(tmp_path / "state"))
    return tmp_path / "state" / "store.db"


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/store.db"
    return request.getfixturevalue("postgres_url")


@pytest.fixture
def store(url):
    with Store(url, keep=float("inf")) as store:
        yield store


@pytest.fixture
def home(store):
    return store.site("home", Path("home"))
