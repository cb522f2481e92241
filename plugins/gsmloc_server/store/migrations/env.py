"""Alembic runs this, inside the transaction of `Database`."""

from alembic import context

from gsmloc_server.store.schema import VERSION_TABLE

context.configure(context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
