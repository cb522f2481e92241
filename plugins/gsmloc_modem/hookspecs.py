"""The hook through which any plugin teaches the modem scanner another maker's commands."""

from gsmloc_core import Register, hookspec


@hookspec
def register_dialects(register: Register) -> None:
    """Register subclasses of `gsmloc_modem.dialect.Dialect`."""
