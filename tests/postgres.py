"""A real PostgreSQL in a temporary folder. It listens on a socket there, and on no port.

To use it, import the fixtures: `from postgres import postgres, postgres_url`.
"""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from importlib.util import find_spec
from itertools import count
from pathlib import Path

import pytest


def programs():
    """The folder of PostgreSQL's programs, which Debian keeps off the PATH."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    found = shutil.which("initdb", path=os.pathsep.join(map(str, [*os.get_exec_path(), *debian])))
    return found and Path(found).resolve().parent


class Postgres:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.data = self.folder / "data"
        self._numbers = count()
        self._user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL will not run as root.
        if self._user:
            shutil.chown(folder, self._user)
        self._run("initdb", self.data, "-U", "gsmloc", "-A", "trust", "-E", "UTF8", "--no-sync")
        with (self.data / "postgresql.conf").open("a") as settings:
            settings.write(f"listen_addresses = ''\nunix_socket_directories = '{folder}'\n")

    def start(self):
        self._run("pg_ctl", "start", "-D", self.data, "-l", self.folder / "log")

    def stop(self, mode="immediate"):
        """By default as in a crash."""
        if (self.data / "postmaster.pid").exists():
            self._run("pg_ctl", "stop", "-D", self.data, "-m", mode)

    def new_database(self):
        """The URL of an empty database."""
        name = f"test{next(self._numbers)}"
        self._run("createdb", "-h", self.folder, "-U", "gsmloc", name)
        return f"postgresql://gsmloc@/{name}?host={self.folder}"

    def _run(self, program, *arguments):
        command = [programs() / program, *arguments]
        done = subprocess.run(
            command, user=self._user, cwd=self.folder, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr


@contextmanager
def running_postgres():
    # Pytest's folders are closed to other users, and too long for a socket's path.
    with tempfile.TemporaryDirectory(prefix="gsmloc-pg-") as folder:
        server = Postgres(folder)
        try:
            server.start()
            yield server
        finally:
            server.stop()


@pytest.fixture(scope="session")
def postgres():
    """A test that stops it must start it again."""
    if os.name != "posix" or not programs() or not find_spec("psycopg"):
        pytest.skip("needs PostgreSQL's initdb, and psycopg")
    with running_postgres() as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    return postgres.new_database()
