"""Finds the installed plugins, and builds what they registered by name."""

from __future__ import annotations

import logging
import pkgutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import entry_points
from typing import Any

import pluggy

from gsmloc_core.basics.errors import InputError, PluginError, first_line
from gsmloc_core.basics.names import fold, suggestion
from gsmloc_core.plugin import hookspecs

ENTRY_POINT_GROUP = "gsmloc"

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
        self.manager = pluggy.PluginManager("gsmloc")
        self.manager.add_hookspecs(hookspecs)
        self.failures: dict[str, str] = {}
        self.distributions: dict[str, Any] = {}
        self._entries: dict[str, dict[str, list[Entry]]] = {}
        for point in entry_points(group=ENTRY_POINT_GROUP) if installed else ():
            # Entry-point names need not be unique, but modules are.
            self.distributions[point.module] = point.dist
            with self._isolated(point.module):
                self._add(point.module, point.load())
        for name, plugin in (plugins or {}).items():
            with self._isolated(name):
                self._add(name, plugin)
        for hook in self.manager.hook.register_hookspecs.get_hookimpls():
            with self._isolated(hook.plugin_name):
                hook.function(self.manager)
        for name, plugin in self.manager.list_name_plugin():
            if name not in self.failures:
                with self._isolated(name):
                    self._collect(name, plugin)

    def entries(self, kind: str | None = None) -> list[Entry]:
        """What is registered, of one kind or of all."""
        kinds = [kind] if kind else list(self._entries)
        claims = (self._entries.get(each, {}).values() for each in kinds)
        return [entry for names in claims for entries in names for entry in entries]

    def names(self, kind: str) -> list[str]:
        return sorted(self._entries.get(kind, {}))

    def entry(self, kind: str, name: str) -> Entry:
        entries = self._entries.get(kind, {}).get(fold(name))
        if not entries:
            broken = "".join(f" (plugin {plugin} failed to load)" for plugin in self.failures)
            hint = suggestion(name, self.names(kind))
            raise InputError(f"no {kind} named {name!r} is installed{broken}; {hint}")
        if len(entries) > 1:
            plugins = " and ".join(sorted(entry.plugin for entry in entries))
            raise PluginError(f"{plugins} both register the {kind} {name!r}; uninstall one")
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

        factory = self.load(kind, name)
        owner = f"{kind} {name!r}"
        types = option_types(factory, positional=len(arguments)) if options or offers else {}
        offered = {key: value for key, value in (offers or {}).items() if key in types}
        checked = checked_options(types, options or {}, owner)
        try:
            return factory(*arguments, **(offered | checked))
        except TypeError as error:
            raise PluginError(f"{owner} cannot be created: {first_line(error)}") from error

    def _add(self, name: str, plugin: object) -> None:
        if not self.manager.is_registered(plugin):
            self.manager.register(plugin, name)

    def _collect(self, name: str, plugin: object) -> None:
        """Call one plugin's hooks alone, so that its failure is its own."""
        found: list[Entry] = []
        for caller in self.manager.get_hookcallers(plugin) or ():
            hook = next(each for each in caller.get_hookimpls() if each.plugin is plugin)
            if not caller.has_spec() and not hook.optionalhook:
                known = (key for key, each in vars(self.manager.hook).items() if each.has_spec())
                raise PluginError(f"no hook {caller.name!r}; {suggestion(caller.name, known)}")
            if caller.has_spec() and hook.argnames == ("register",):
                kind = caller.name.removeprefix("register_").removesuffix("s")
                hook.function(_collector(found, kind, name))
        for entry in found:
            self._entries.setdefault(entry.kind, {}).setdefault(entry.name, []).append(entry)

    @contextmanager
    def _isolated(self, plugin: str) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            self.failures[plugin] = first_line(error)
            log.warning("plugin %s failed to load: %s", plugin, first_line(error))


def _collector(found: list[Entry], kind: str, plugin: str) -> hookspecs.Register:
    def register(name: str, target: object, summary: str = "") -> None:
        found.append(Entry(kind, fold(name), target, summary, plugin))

    return register
