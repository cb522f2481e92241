"""Keeping a model right as the network changes: the adapter and the `drift` command."""

from gsmloc_core import Register, hookimpl


@hookimpl
def register_adapters(register: Register) -> None:
    register(
        "selftrain",
        f"{__name__}.selftrain:SelfTraining",
        "corrects for gain, masks changed channels and learns slow drift",
    )


@hookimpl
def register_commands(register: Register) -> None:
    register("drift", f"{__name__}.command:drift", "which channels changed since the survey")
