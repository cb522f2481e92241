"""A pipeline spelled out by plugin name, before anything is loaded or fitted."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from gsmloc_core.basics.errors import InputError
from gsmloc_core.basics.names import canonical

NONE = "none"


@dataclass(frozen=True)
class Stage:
    """A plugin's name and its options."""

    name: str
    options: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def parse(cls, spelled: str | Mapping[str, Any] | Stage) -> Stage:
        """From `svm`, `svm?c=0.1&kernel=linear` or `{"name": "svm", "c": 0.1}`."""
        if isinstance(spelled, Stage):
            return spelled
        if isinstance(spelled, str):
            name, options = split_options(spelled)
            return cls(canonical(name), dict(options))
        if not isinstance(spelled.get("name"), str):
            raise InputError("a stage with options needs a name, as in {name: NAME, option: 1}")
        return cls(canonical(spelled["name"]), {k: v for k, v in spelled.items() if k != "name"})

    @classmethod
    def parse_optional(cls, spelled: str | Mapping[str, Any] | Stage | None) -> Stage | None:
        """Like `parse`, but `none` and nothing give None."""
        stage = cls.parse(spelled or NONE)
        return None if stage.name == NONE else stage

    def __str__(self) -> str:
        options = "&".join(f"{key}={value}" for key, value in self.options.items())
        return f"{self.name}?{options}" if options else self.name


@dataclass(frozen=True)
class Recipe:
    """The stages that scans flow through. A preset is a recipe with a name."""

    classifier: Stage
    transforms: tuple[Stage, ...] = ()
    tracker: Stage | None = None
    adapter: Stage | None = None

    def stages(self) -> list[tuple[str, Stage]]:
        """Each stage with its kind, in the order that scans meet them."""
        kinds = [
            *(("transform", stage) for stage in self.transforms),
            ("classifier", self.classifier),
            ("tracker", self.tracker),
            ("adapter", self.adapter),
        ]
        return [(kind, stage) for kind, stage in kinds if stage]

    def __str__(self) -> str:
        return ", ".join(f"{kind} {stage}" for kind, stage in self.stages())


def split_options(text: str) -> tuple[str, dict[str, str]]:
    """Split `head?a=1&b` into the head and its options. A bare name means true."""
    from urllib.parse import unquote

    head, _, query = text.partition("?")
    pairs = (item.partition("=") for item in query.split("&") if item)
    return head, {key: unquote(value) if equals else "true" for key, equals, value in pairs}
