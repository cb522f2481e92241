"""The hooks that a plugin may implement. Each only announces names; the behaviour is in classes."""

from typing import Protocol

import pluggy

hookspec = pluggy.HookspecMarker("gsmloc")
hookimpl = pluggy.HookimplMarker("gsmloc")


class Register(Protocol):
    def __call__(self, name: str, target: object, summary: str = "") -> None:
        """Announce an object, or better "module:attribute", which is imported on first use."""


@hookspec
def register_scanners(register: Register) -> None:
    """Register subclasses of `Scanner`."""


@hookspec
def register_transforms(register: Register) -> None:
    """Register estimator classes with `fit` and `transform`."""


@hookspec
def register_classifiers(register: Register) -> None:
    """Register estimator classes with `fit`, and `predict_proba` or `decision_function`."""


@hookspec
def register_trackers(register: Register) -> None:
    """Register subclasses of `Tracker`."""


@hookspec
def register_adapters(register: Register) -> None:
    """Register subclasses of `Adapter`."""


@hookspec
def register_presets(register: Register) -> None:
    """Register instances of `Recipe`."""


@hookspec
def register_commands(register: Register) -> None:
    """Register launcher commands: functions written for Typer, or `typer.Typer` groups."""


@hookspec
def register_scan_sinks(register: Register) -> None:
    """Register subclasses of `Sink[ScanTable]` under their URL schemes, for `scan --to URL`."""


@hookspec
def register_estimate_sinks(register: Register) -> None:
    """Register subclasses of `Sink[Estimates]` under their URL schemes, for `track --to URL`."""


@hookspec
def register_hookspecs(manager: pluggy.PluginManager) -> None:
    """Add hooks of the plugin's own. `register_<kind>s(register)` makes a new kind of entry."""
