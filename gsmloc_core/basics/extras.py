"""Libraries that come with an extra, without which the rest of gsmloc still works."""

from importlib.util import find_spec

from gsmloc_core.basics.errors import PluginError


def require_extra(extra: str, feature: str, *modules: str) -> None:
    """Name the install command unless these top-level modules are there. It imports none."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise PluginError(
            f"{feature} needs the extra '{extra}' ({missing[0]} is missing); "
            f'in gsmloc\'s folder, run: pip install ".[{extra}]"'
        )
