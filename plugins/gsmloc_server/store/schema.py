"""The tables as they are now. A change needs a migration. Times are Unix microseconds."""

from sqlalchemy import BigInteger, Column, Double, Index, Integer, MetaData, Table, Text

VERSION = "1"
VERSION_TABLE = "gsmloc_version"

metadata = MetaData()

# One row. Every write counts it up first, so writers take turns and commit in its order.
counter = Table("gsmloc_counter", metadata, Column("revision", BigInteger, nullable=False))

sites = Table(
    "gsmloc_sites",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("key", Text, nullable=False),
    Column("path", Text, nullable=False),
    Column("keep_days", Double, nullable=False),
    Column("state", Text),
    Index("gsmloc_sites_by_key", "key", "path", unique=True),
)

# The only table with devices' names. `key` is the name as it is compared.
devices = Table(
    "gsmloc_devices",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("site", Integer, nullable=False),
    Column("key", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("zone", Text),
    Column("heard", BigInteger),
    Column("details", Text),
    Column("revision", BigInteger),
    Column("writer", BigInteger),
    Index("gsmloc_devices_by_key", "site", "key", unique=True),
    Index("gsmloc_devices_by_revision", "revision"),
    sqlite_autoincrement=True,
)

# A device's visits never overlap. No index holds `end`, which changes with every scan.
visits = Table(
    "gsmloc_visits",
    metadata,
    Column("site", Integer, primary_key=True),
    Column("start", BigInteger, primary_key=True),
    Column("device", BigInteger, primary_key=True),
    Column("end", BigInteger, nullable=False),
    Column("zone", Text),
    Index("gsmloc_visits_by_device", "device", "start"),
    sqlite_with_rowid=False,
)

states = Table(
    "gsmloc_states",
    metadata,
    Column("device", BigInteger, primary_key=True, autoincrement=False),
    Column("state", Text, nullable=False),
    Column("saved", BigInteger, nullable=False),
)

# Tells other servers of a forgotten device, by the digest of its key.
forgotten = Table(
    "gsmloc_forgotten",
    metadata,
    Column("revision", BigInteger, primary_key=True, autoincrement=False),
    Column("writer", BigInteger, nullable=False),
    Column("site", Integer, nullable=False),
    Column("digest", Text, nullable=False),
    Column("time", BigInteger, nullable=False),
)

tokens = Table(
    "gsmloc_tokens",
    metadata,
    Column("key", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("sites", Text, nullable=False),
    Column("digest", Text, nullable=False),
    Column("created", BigInteger, nullable=False),
)
