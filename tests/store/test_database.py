import shutil
import sqlite3
import subprocess
import sys
import traceback
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from gsmloc_core import GsmlocError, InputError
from gsmloc_server.store import Presence, Store, StoreError, Visit, schema
from gsmloc_server.store.database import Database
from launching import posix

T = 1_770_000_000
FOREVER = float("inf")


def test_the_migrations_lead_to_the_schema(url):
    database = Database(url)
    with database.connect() as connection:
        context = MigrationContext.configure(
            connection, opts={"version_table": schema.VERSION_TABLE}
        )
        assert context.get_current_revision() == schema.VERSION
        assert compare_metadata(context, schema.metadata) == []
    database.close()


def test_the_first_format_opens_whole(tmp_path):
    file = shutil.copy(Path(__file__).parent / "kept/v1.db", tmp_path)  # Never regenerate it.
    with Store(f"sqlite:///{file}", FOREVER) as store:
        home = store.site("home", tmp_path)
        assert home.history.visits() == [
            Visit("Pi", "hall", T, T + 10.5),
            Visit("Pi", None, T + 10.5, T + 12),
        ]
        assert home.presences() == [Presence("Pi", None, T + 12, {"confidence": 0.25})]
        assert home.state()["devices"] == {"Pi": {"gain": -3.5}}
        (token,) = store.tokens.all()
        assert (token.name, token.role, token.sites) == ("screen", "read", ("home",))


def test_a_later_format_is_refused(url, store):
    with store._database.connect() as connection:
        connection.exec_driver_sql("UPDATE gsmloc_version SET version_num = '999'")
    with pytest.raises(StoreError, match="upgrade gsmloc"):
        Store(url)


def test_servers_that_start_at_one_moment_share_one_site(url):
    script = f"""
import sys, pathlib, alembic.command
from gsmloc_server.store import Store, Visit
print(flush=True)
sys.stdin.read()
with Store({url!r}, float("inf")) as store:
    store.site("home", pathlib.Path(sys.argv[1])).record([Visit(sys.argv[1], "hall", 1, 2)])
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    servers = [subprocess.Popen([sys.executable, "-c", script, name], **pipes) for name in "abc"]
    for server in servers:
        with server.stdout:
            server.stdout.readline()
    for server in servers:
        server.stdin.close()
    assert [server.wait() for server in servers] == [0, 0, 0]
    with Store(url) as store:
        assert store.history("home").dwell() == {"hall": 3}


@posix
def test_the_default_files_are_private(default_file):
    with Store() as store:
        store.tokens.add("screen", "read")
        modes = {file.name: file.stat().st_mode & 0o777 for file in default_file.parent.iterdir()}
        assert store.describe().startswith(f"Positions are kept for 30 days in {default_file}")
    assert modes.keys() >= {"store.db", "store.db-wal", "store.db-shm"}
    assert set(modes.values()) == {0o600}


@pytest.mark.skipif(sys.platform != "linux", reason="needs XDG folders")
def test_without_systemd_the_file_is_in_the_state_folder(tmp_path, monkeypatch):
    monkeypatch.delenv("STATE_DIRECTORY")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "what? 100%"))
    Store().close()
    assert (tmp_path / "what? 100%/gsmloc/store.db").stat().st_size


def test_the_default_file_tells_namesakes_apart_and_follows_a_move(tmp_path):
    ours, theirs = tmp_path / "our home", tmp_path / "their home"
    for folder in (ours, theirs):
        folder.mkdir()
        with Store(keep=FOREVER) as store:
            store.site("home", folder).record([Visit("pi", folder.name, T, T + 1)])
    moved = ours.rename(tmp_path / "moved")
    with Store(keep=FOREVER) as store:
        assert store.site("home", moved).history.dwell() == {"our home": 1}
        assert store.history("home", theirs).dwell() == {"their home": 1}
        with pytest.raises(InputError, match=r"by its path.*their home"):
            store.history("home")


@pytest.mark.parametrize("content", [b"device,zone\n" * 100, b"SQLite format 3\0" + b"\7" * 999])
def test_a_file_that_is_no_database_is_left_alone(tmp_path, content):
    file = tmp_path / "rooms.csv"
    file.write_bytes(content)
    with pytest.raises(StoreError, match=r"rooms\.csv: file is not a database"):
        Store(f"sqlite:///{file}")
    assert file.read_bytes() == content


@pytest.mark.parametrize(
    "wrong",
    [
        "postgresql://me:hunter2@/db?host={folder}",
        "postgresql:///db?host={folder}&password=hunter2",
        "postgresql:///db?host={folder}&sslpassword=hunter2",
        "postgresql://me:p@hunter2@/db?host={folder}",
        "postgresql://me:p/hunter2?#@/db?host={folder}",
        "postgresql://:5/db?host={folder}&password=p@hunter2",
        "postgresql://me:hunter2/db?host={folder}",
        "postgresql:/me:hunter2@/db?host={folder}",
        "mysql://me:hunter2@/db",
        "host={folder} password=hunter2",
        "sqlite://",
    ],
)
def test_no_message_holds_the_password(tmp_path, wrong):
    with pytest.raises(GsmlocError) as refusal:
        Store(wrong.format(folder=tmp_path))
    assert "hunter2" not in "".join(traceback.format_exception(refusal.value, limit=0))
    assert "\n" not in str(refusal.value)


def test_another_programs_tables_are_left_alone(tmp_path):
    other = sqlite3.connect(tmp_path / "app.db")
    other.executescript("CREATE TABLE devices (x); INSERT INTO devices VALUES (7)")
    Store(f"sqlite:///{tmp_path}/app.db").close()
    assert other.execute("SELECT * FROM devices").fetchall() == [(7,)]
    other.close()
