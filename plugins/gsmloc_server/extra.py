"""The libraries of the extra `serve`, without which the client and the scanner still work."""

from importlib.util import find_spec

from gsmloc_core import PluginError


def require(feature: str, *modules: str) -> None:
    if missing := [module for module in modules if find_spec(module) is None]:
        raise PluginError(
            f"{feature} needs the extra 'serve' ({missing[0]} is missing); "
            'in gsmloc\'s folder, run: pip install ".[serve]"'
        )
