"""Finds the installed plugins, and builds what they registered by name."""

from __future__ import annotations

import logging
import pkgutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from importlib.metadata import entry_points
from typing import Any

from gsmloc_core.basics.errors import InputError, PluginError, first_line
from gsmloc_core.basics.names import canonical, suggestion
from gsmloc_core.plugin.dispatch import Dispatcher

ENTRY_POINT_GROUP = "gsmloc"
CORE = "gsmloc_core"
REPLACEABLE = ("scanner", "scan_sink", "estimate_sink")
"""Kinds in which a third party's name beats a built-in. No stored model depends on them."""

_METHODS: dict[str, list[tuple[str, ...]]] = {
    "scanner": [("scans",), ("blocks",)],
    "transform": [("fit",), ("transform",)],
    "classifier": [("fit",), ("predict_proba", "decision_function")],
    "tracker": [("prepare",), ("follow",)],
    "adapter": [("watch",)],
}

log = logging.getLogger("gsmloc")


@dataclass(frozen=True)
class Entry:
    """One name that a plugin registered."""

    kind: str
    name: str
    target: object
    summary: str
    plugin: str

    def load(self) -> Any:
        where = f"{self.kind} {self.name!r} of plugin {self.plugin}"
        try:
            target: Any = self.target
            loaded = pkgutil.resolve_name(target) if isinstance(target, str) else target
        except Exception as error:
            raise PluginError(
                f"{where} failed to load ({first_line(error)}); repair or reinstall the plugin"
            ) from error
        for choices in _METHODS.get(self.kind, ()):
            if not any(hasattr(loaded, method) for method in choices):
                raise PluginError(f"{where} has no method {' or '.join(choices)}; add it")
        return loaded


class Registry:
    """Every registered name, by kind. `failures` holds the plugins that could not be loaded."""

    def __init__(self, plugins: Mapping[str, object] | None = None, *, installed: bool = True):
        """Load the installed plugins, and any `plugins` given as modules or objects by name."""
        self.distributions: dict[str, Any] = {}
        self._announced: dict[str, list[Entry]] = {}
        self._remarked: set[tuple[str, str]] = set()
        loaders: dict[str, Callable[[], object]] = {
            CORE: partial(import_module, f"{__package__}.file_sinks")
        }
        for point in entry_points(group=ENTRY_POINT_GROUP) if installed else ():
            # Entry-point names need not be unique, but modules are.
            loaders.setdefault(point.module, point.load)
            self.distributions[point.module] = point.dist
        for name, plugin in (plugins or {}).items():
            loaders[name] = partial(lambda given: given, plugin)
        self._dispatcher = Dispatcher(loaders)
        self.manager, self.failures = self._dispatcher.manager, self._dispatcher.failures
        self._uncalled: dict[str, str] = {}
        for name, hook in self._dispatcher.specs().items():
            if hook.spec and "register" in hook.spec.argnames:
                self._uncalled[_kind_of(name)] = name
                if {"register", "manager"}.issuperset(hook.spec.argnames):
                    self.collect(name)

    def collect(self, hook: str, **arguments: Any) -> None:
        """Call a `register_<kind>s` hook. Its owner does so if it has arguments of its own."""
        kind, found = _kind_of(hook), []

        def register(plugin: str, name: str, target: object, summary: str = "") -> None:
            found.append(Entry(kind, canonical(name), target, summary, plugin))

        self._dispatcher.call(
            getattr(self.manager.hook, hook),
            {"register": None, "manager": self.manager, **arguments},
            lambda plugin: {"register": partial(register, plugin)},
        )
        loaded = [name for name, _ in self.manager.list_name_plugin()]
        self._announced[kind] = [each for name in loaded for each in found if each.plugin == name]
        self._uncalled.pop(kind, None)

    def entries(self, kind: str | None = None) -> list[Entry]:
        """What is registered, of one kind or of all, without the built-ins that are replaced."""
        if kind is None:
            return [entry for each in self._announced for entry in self.entries(each)]
        if hook := self._uncalled.get(kind):
            raise PluginError(
                f"the hook {hook} has arguments that gsmloc cannot supply; "
                f"call registry.collect({hook!r}, ...) with them first"
            )
        entries = [
            each for each in self._announced.get(kind, ()) if each.plugin not in self.failures
        ]
        replaced = [self.replaced_by(entry) for entry in entries]
        return [entry for entry in entries if not any(entry is each for each in replaced)]

    def replaced_by(self, entry: Entry) -> Entry | None:
        """The built-in whose place this entry takes."""
        if entry.kind not in REPLACEABLE:
            return None
        rivals = [each for each in self._announced[entry.kind] if each.name == entry.name]
        if len(rivals) < 2 or self._is_built_in(entry.plugin):
            return None
        return next((each for each in rivals if self._is_built_in(each.plugin)), None)

    def names(self, kind: str) -> list[str]:
        return sorted({entry.name for entry in self.entries(kind)})

    def entry(self, kind: str, name: str) -> Entry:
        entries = [entry for entry in self.entries(kind) if entry.name == canonical(name)]
        if not entries:
            broken = "".join(f" (plugin {plugin} failed to load)" for plugin in self.failures)
            hint = suggestion(name, self.names(kind))
            raise InputError(f"no {_noun(kind)} named {name!r} is installed{broken}; {hint}")
        if len(entries) > 1:
            plugins = " and ".join(sorted(entry.plugin for entry in entries))
            raise PluginError(f"{plugins} both register the {_noun(kind)} {name!r}; uninstall one")
        return entries[0]

    def load(self, kind: str, name: str) -> Any:
        """The registered object itself."""
        return self.entry(kind, name).load()

    def loadable(self, kind: str) -> Iterator[tuple[Entry, Any]]:
        """Each entry of a kind with its object. One that fails is reported and skipped."""
        for entry in self.entries(kind):
            try:
                yield entry, entry.load()
            except PluginError as error:
                log.warning("%s", error)

    def create(
        self,
        kind: str,
        name: str,
        options: Mapping[str, Any] | None = None,
        *arguments: Any,
        offers: Mapping[str, Any] | None = None,
    ) -> Any:
        """An instance of a registered class, with its options checked and converted.

        `offers` are passed too, if the class has such options and they were not given.
        """
        from gsmloc_core.plugin.options import checked_options, option_types

        entry, owner = self.entry(kind, name), f"{_noun(kind)} {name!r}"
        if self.replaced_by(entry) and (kind, entry.name) not in self._remarked:
            self._remarked.add((kind, entry.name))
            log.info("using the %s of plugin %s, not the built-in one", owner, entry.plugin)
        factory = entry.load()
        types = option_types(factory, positional=len(arguments)) if options or offers else {}
        offered = {key: value for key, value in (offers or {}).items() if key in types}
        checked = checked_options(types, options or {}, owner)
        try:
            return factory(*arguments, **(offered | checked))
        except TypeError as error:
            raise PluginError(f"{owner} cannot be created: {first_line(error)}") from error

    def _is_built_in(self, plugin: str) -> bool:
        distribution = self.distributions.get(plugin)
        return plugin == CORE or (distribution is not None and distribution.name == "gsmloc")


def _kind_of(hook: str) -> str:
    return hook.removeprefix("register_").removesuffix("s")


def _noun(kind: str) -> str:
    return kind.replace("_", " ")
