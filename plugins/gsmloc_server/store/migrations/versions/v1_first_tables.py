"""The first tables."""

from alembic import op
from sqlalchemy import BigInteger, Column, Double, Index, Integer, Text

revision = "1"
down_revision = None


def upgrade() -> None:
    counter = op.create_table("gsmloc_counter", Column("revision", BigInteger, nullable=False))
    op.bulk_insert(counter, [{"revision": 0}])
    op.create_table(
        "gsmloc_sites",
        Column("id", Integer, primary_key=True),
        Column("key", Text, nullable=False),
        Column("path", Text, nullable=False),
        Column("keep_days", Double, nullable=False),
        Column("state", Text),
        Index("gsmloc_sites_by_key", "key", "path", unique=True),
    )
    op.create_table(
        "gsmloc_devices",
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
    op.create_table(
        "gsmloc_visits",
        Column("site", Integer, primary_key=True),
        Column("start", BigInteger, primary_key=True),
        Column("device", BigInteger, primary_key=True),
        Column("end", BigInteger, nullable=False),
        Column("zone", Text),
        Index("gsmloc_visits_by_device", "device", "start"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "gsmloc_states",
        Column("device", BigInteger, primary_key=True, autoincrement=False),
        Column("state", Text, nullable=False),
        Column("saved", BigInteger, nullable=False),
    )
    op.create_table(
        "gsmloc_forgotten",
        Column("revision", BigInteger, primary_key=True, autoincrement=False),
        Column("writer", BigInteger, nullable=False),
        Column("site", Integer, nullable=False),
        Column("digest", Text, nullable=False),
        Column("time", BigInteger, nullable=False),
    )
    op.create_table(
        "gsmloc_tokens",
        Column("key", Text, primary_key=True),
        Column("name", Text, nullable=False),
        Column("role", Text, nullable=False),
        Column("sites", Text, nullable=False),
        Column("digest", Text, nullable=False),
        Column("created", BigInteger, nullable=False),
    )
