"""What every kind of plugin must do."""

from __future__ import annotations

import inspect
import re
import tempfile
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar

from gsmloc_core.data.scans import ScanTable
from gsmloc_core.model.file import write_model
from gsmloc_core.model.model import Model
from gsmloc_core.plugin.options import option_types
from gsmloc_core.plugin.recipe import Recipe, Stage
from gsmloc_core.plugin.registry import Entry, Registry
from gsmloc_core.testing import toy
from gsmloc_core.training import TrainingSet, fit_model


class Contract:
    """Each `test_` method checks one rule. The plugin is reached as a user reaches it: by name."""

    kind: ClassVar[str]
    name: str
    """As typed: `mine` or `mine?option=1`; for a scanner, a SOURCE such as `mine:target`."""
    plugins: ClassVar[Mapping[str, object]] = {}
    """Modules to load beside the installed plugins, by any name."""

    @classmethod
    def rules(cls) -> list[str]:
        """The names of the test methods."""
        return [name for name in dir(cls) if name.startswith("test_")]

    @property
    def registry(self) -> Registry:
        return _registry(*self.plugins.items())

    @property
    def entry(self) -> Entry:
        return self.registry.entry(self.kind, re.split("[:?]", self.name)[0])

    def create(self) -> Any:
        stage = Stage.parse(self.name)
        return self.registry.create(self.kind, stage.name, stage.options)

    def train(self, recipe: Recipe, survey: ScanTable | None = None) -> Model:
        return fit_model(TrainingSet.of(survey or toy.toy_survey()), recipe, self.registry)

    def test_is_registered_with_a_summary(self) -> None:
        assert self.entry.summary, "give `register` a line for `gsmloc plugins` to show"

    def test_every_option_has_a_default_and_a_type_that_resolves(self) -> None:
        factory = self.entry.load()
        parameters = inspect.signature(factory).parameters
        for option in option_types(factory, positional=self.kind == "scanner"):
            assert parameters[option].default is not inspect.Parameter.empty, (
                f"the option {option} needs a default"
            )


@lru_cache(maxsize=1)
def _registry(*plugins: tuple[str, object]) -> Registry:
    return Registry({**dict(plugins), toy.__name__: toy})


def stored(model: Model) -> bytes:
    """The model as a site keeps it."""
    with tempfile.TemporaryDirectory() as folder:
        write_model(model, path := Path(folder, "model"))
        return path.read_bytes()
