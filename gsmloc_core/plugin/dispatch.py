"""Loads plugins and calls their hooks through pluggy, so that a plugin's failure is its own."""

from __future__ import annotations

import logging
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import pluggy

from gsmloc_core.basics.errors import PluginError, first_line
from gsmloc_core.basics.names import suggestion
from gsmloc_core.plugin import hookspecs

log = logging.getLogger("gsmloc")


class Dispatcher:
    """`manager` holds the working plugins, and `failures` says what is wrong with the others."""

    def __init__(self, loaders: Mapping[str, Callable[[], object]]) -> None:
        self.failures: dict[str, str] = {}
        # A failure may leave a plugin's hooks or specs half added, so start again without it.
        known = -1
        while known < len(self.failures):
            known = len(self.failures)
            self._start({name: each for name, each in loaders.items() if name not in self.failures})
        for name, plugin in self.manager.list_name_plugin():
            with self._isolated(name):
                self._check_hook_names(plugin)

    def specs(self) -> dict[str, pluggy.HookCaller]:
        """The hooks that have a spec, by name."""
        return {name: hook for name, hook in vars(self.manager.hook).items() if hook.has_spec()}

    def call(
        self,
        hook: pluggy.HookCaller,
        arguments: Mapping[str, Any],
        own: Callable[[str], Mapping[str, Any]] = lambda plugin: {},
    ) -> None:
        """Call a hook once. `own` gives the arguments whose value differs for each plugin."""
        with ExitStack() as restore:
            for each in hook.get_hookimpls():
                restore.callback(setattr, each, "function", each.function)
                each.function = self._guarded(each, own(each.plugin_name))  # type: ignore[misc]
            hook(**arguments)

    def _start(self, loaders: Mapping[str, Callable[[], object]]) -> None:
        self.manager = pluggy.PluginManager("gsmloc")
        self.manager.add_hookspecs(hookspecs)
        for name, load in loaders.items():
            with self._isolated(name):
                if not self.manager.is_registered(plugin := load()):
                    self.manager.register(plugin, name)
        self.call(self.manager.hook.register_hookspecs, {"manager": self.manager})

    def _check_hook_names(self, plugin: object) -> None:
        for hook in self.manager.get_hookcallers(plugin) or ():
            own = (each for each in hook.get_hookimpls() if each.plugin is plugin)
            if not hook.has_spec() and not all(each.optionalhook for each in own):
                raise PluginError(f"no hook {hook.name!r}; {suggestion(hook.name, self.specs())}")

    def _guarded(self, hook: pluggy.HookImpl, own: Mapping[str, Any]) -> Callable[..., Any]:
        """A hook's function, changed to record a failure instead of ending the whole call."""
        function = hook.function

        def plain(*values: Any, **named: Any) -> Any:
            with self._isolated(hook.plugin_name):
                return function(*map(own.get, hook.argnames, values), **named)

        def wrapper(*values: Any, **named: Any) -> Generator[None, Any, Any]:
            steps, started = plain(*values, **named), False
            with self._isolated(hook.plugin_name):
                next(steps)
                started = True
            results = yield
            with self._isolated(hook.plugin_name):
                try:
                    if started:
                        steps.send(results)
                        raise PluginError(f"the wrapper {function.__name__} yields twice")
                except StopIteration as end:
                    results = end.value
            return results

        return wrapper if hook.wrapper or hook.hookwrapper else plain

    @contextmanager
    def _isolated(self, plugin: str) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            # Adding a spec checks other plugins' implementations of it.
            if isinstance(error, pluggy.PluginValidationError):
                plugin = self.manager.get_name(error.plugin) or plugin
                error = PluginError("; ".join(str(error).splitlines()))
            if plugin not in self.failures:
                self.failures[plugin] = first_line(error)
                log.warning("plugin %s failed to load: %s", plugin, first_line(error))
            if self.manager.has_plugin(plugin):
                self.manager.unregister(name=plugin)
