"""Keeping a model right as the network changes: the adapter and the `drift` command."""

from gsmloc_core import Register, hookimpl


@hookimpl
def register_adapters(register: Register) -> None:
    register(
        "selftrain",
        f"{__name__}.selftrain:SelfTraining",
        "masks changed channels and learns from its own confident past",
    )
