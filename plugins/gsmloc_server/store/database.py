"""Opens and migrates the database, and holds all that differs between SQLite and PostgreSQL."""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
import sqlalchemy as sa
from filelock import FileLock
from platformdirs import user_state_path
from sqlalchemy.dialects import postgresql, sqlite

from gsmloc_core import InputError
from gsmloc_core.toolkit import first_line, require_extra
from gsmloc_server.store import schema
from gsmloc_server.store.records import StoreError

WAIT_SECONDS = 10
"""For a lock, or for a database that has stopped answering."""
_MIGRATION_LOCK = int.from_bytes(b"gsmloc")


class Database:
    def __init__(self, url: str | None, *, create: bool = True) -> None:
        address = _address(url) if url else sa.URL.create("sqlite", database=str(default_file()))
        self.file: Path | None = None
        self._log_has_secrets = False
        if address.drivername == "sqlite":
            self.file = Path(address.database or "").expanduser().absolute()
            self.label = str(self.file)
            self._engine = _sqlite_engine(self.file, create)
        else:
            shown = {key: value for key, value in address.query.items() if key in ("host", "port")}
            self.label = str(address._replace(username=None, password=None).set(query=shown))
            self._engine = _postgresql_engine(address)
        try:
            self._migrate()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def connect(self) -> Iterator[sa.Connection]:
        """Commits if the block succeeds."""
        try:
            with self._engine.begin() as connection:
                yield connection
        except sa.exc.DataError as error:  # The database works, and would refuse this again.
            raise InputError(
                f"the store refuses a value: {first_line(error.orig or error)}"
            ) from None
        except sa.exc.SQLAlchemyError as error:
            cause = first_line(getattr(error, "orig", None) or error)
            raise StoreError(f"cannot use the store {self.label}: {cause}") from None

    @contextmanager
    def writing(self) -> Iterator[tuple[sa.Connection, int]]:
        """A transaction that no other writer overlaps, and its revision."""
        revision = schema.counter.c.revision
        with self.connect() as connection:
            connection.execute(schema.counter.update().values(revision=revision + 1))
            yield connection, connection.execute(sa.select(revision)).scalar_one()

    def insert(self, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
        """An INSERT that can say what to do on a conflict."""
        return sqlite.insert(table) if self.file else postgresql.insert(table)

    # Drivers release the GIL for every row, and beside a busy event loop each then waits 5 ms to
    # have it back. So many rows travel as one JSON array, in both directions.

    def unpacked(self, **columns: type[sa.Text | sa.BigInteger]) -> sa.Subquery:
        """A table of the parameter `rows`, which is `packed`."""
        rows = sa.bindparam("rows", type_=sa.Text)
        if self.file:
            each, cell = sa.func.json_each(rows), "json_extract(value, '$[{}]')"
        else:
            each, cell = sa.func.jsonb_array_elements(sa.cast(rows, postgresql.JSONB)), "value->>{}"
        cells = (
            sa.cast(sa.literal_column(cell.format(index)), kind).label(name)
            for index, (name, kind) in enumerate(columns.items())
        )
        return sa.select(*cells).select_from(each.table_valued("value")).subquery("given")

    def rows(self, query: sa.Select[Any] | sa.CompoundSelect[Any]) -> list[list[Any]]:
        """The rows of a query of texts and integers, in any order."""
        columns = query.subquery().c
        if self.file:
            array = sa.func.json_group_array(sa.func.json_array(*columns))
        else:
            array = sa.func.json_agg(sa.func.json_build_array(*columns))
        with self.connect() as connection:
            text = connection.scalar(sa.select(sa.cast(array, sa.Text)))
        return msgspec.json.decode(text or "[]", type=list[list[Any]])

    def scrub(self, *tables: sa.Table) -> None:
        """Leave no copy of these small tables' deleted rows in SQLite's files."""
        if not self.file:
            return
        # `secure_delete` zeroes a deleted row, but not the copies left when pages were split.
        with self.writing() as (connection, _):
            for table in tables:
                connection.exec_driver_sql(f"CREATE TEMP TABLE kept AS SELECT * FROM {table.name}")
                connection.execute(table.delete())
                connection.exec_driver_sql(f"INSERT INTO {table.name} SELECT * FROM kept")
                connection.exec_driver_sql("DROP TABLE kept")
        self._log_has_secrets = True
        self.empty_log()

    def empty_log(self) -> None:
        """Finish a `scrub`. While another program is reading, that must be tried again."""
        if self._log_has_secrets:
            with self.connect() as connection:
                run = connection.exec_driver_sql
                run("PRAGMA busy_timeout = 200")  # All writers wait meanwhile.
                self._log_has_secrets = bool(run("PRAGMA wal_checkpoint(TRUNCATE)").scalar())
                run(f"PRAGMA busy_timeout = {WAIT_SECONDS * 1000}")

    def _migrate(self) -> None:
        with self.connect() as connection:
            if _version(connection) == schema.VERSION:
                return
        from alembic import command, config, util

        settings = config.Config()
        settings.set_main_option("script_location", f"{__package__}:migrations")
        with self._alone() as settings.attributes["connection"]:
            try:
                command.upgrade(settings, "head")
            except util.CommandError:
                raise StoreError(
                    f"a later release wrote the store {self.label}; upgrade gsmloc"
                ) from None

    @contextmanager
    def _alone(self) -> Iterator[sa.Connection]:
        """A transaction that needs no table, and for which other servers that start must wait."""
        if self.file:
            # SQLite does not wait for its own lock when it changes the journal's mode.
            with FileLock(f"{self.file}.lock", mode=0o600), self.connect() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                yield connection
        else:
            with self.connect() as connection:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
                yield connection


def packed(rows: object) -> str:
    return msgspec.json.encode(rows).decode()


def default_file() -> Path:
    folder = os.environ.get("STATE_DIRECTORY", "").split(os.pathsep)[0]
    return Path(folder or user_state_path("gsmloc", appauthor=False), "store.db")


def _address(url: str) -> sa.URL:
    """No refusal repeats the URL, since a password could be anywhere in a wrong one."""
    with suppress(sa.exc.ArgumentError, ValueError):
        address = sa.make_url(url)
        backend = address.get_backend_name()
        if backend == "sqlite" and address.database not in (None, "", ":memory:"):
            if not (address.host or address.query):
                return address.set(drivername="sqlite")
        elif backend in ("postgresql", "postgres"):
            if url.count("@") > 1 or re.match(r"[^@]*\?[^@]*password=[^@]*@", url):
                raise StoreError("in the store's URL, write each @ of a user or password as %40")
            return address.set(drivername="postgresql")
    raise InputError("a store is sqlite:///FILE or postgresql://USER:PASSWORD@HOST/DATABASE")


def _sqlite_engine(file: Path, create: bool) -> sa.Engine:
    if create:
        file.parent.mkdir(0o700, parents=True, exist_ok=True)
        with suppress(FileExistsError):
            file.touch(0o600, exist_ok=False)  # SQLite gives -wal and -shm the same mode.
    elif not file.exists():
        raise StoreError(f"there is no store at {file}; name the server's with --store")
    engine = sa.create_engine(
        sa.URL.create("sqlite", database=str(file)), connect_args={"timeout": WAIT_SECONDS}
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.executescript(
            "PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY;"
            "PRAGMA cache_size = -16000; PRAGMA journal_size_limit = 16000000"
        )

    return engine


def _postgresql_engine(address: sa.URL) -> sa.Engine:
    require_extra("postgres", "a store in PostgreSQL", "psycopg")
    defaults = {
        "application_name": "gsmloc",
        "client_encoding": "utf8",
        "connect_timeout": str(WAIT_SECONDS),
        "keepalives_idle": str(WAIT_SECONDS),
        "tcp_user_timeout": str(WAIT_SECONDS * 1000),
    }
    address = address.set(drivername="postgresql+psycopg", query=defaults | dict(address.query))
    # A prepared statement would keep the plan that suited the tables while they were empty.
    engine = sa.create_engine(address, pool_pre_ping=True, connect_args={"prepare_threshold": None})

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        # A server that freezes in a transaction must not hold up the others for long.
        connection.execute(
            f"SET idle_in_transaction_session_timeout = '{WAIT_SECONDS}s'; SET jit = off"
        )
        connection.commit()

    return engine


def _version(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table(schema.VERSION_TABLE):
        return None
    return connection.exec_driver_sql(f"SELECT version_num FROM {schema.VERSION_TABLE}").scalar()
