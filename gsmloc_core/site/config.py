"""site.yaml, read with errors that name the line and the field."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from typing import Any, NoReturn, TypeVar

import yaml

from gsmloc_core.basics.errors import InputError, NewerFormatError
from gsmloc_core.basics.names import canonical, suggestion, tidy
from gsmloc_core.data.zones import Zone, ZoneGraph
from gsmloc_core.plugin.recipe import Recipe, Stage

FORMAT = 1
MAX_BYTES = 5_000_000
DEFAULT_PRESET = "auto"

_FIELDS = ("name", "description", "edges", "zones", "preset", "ignore", "format")
_LISTS = ("edges", "zones")
"""These may be given again, as when one is added below the template's. The parts are joined."""
_ZONE_FIELDS = ("title", "floor", "outline", "stay")
_PIPELINE_FIELDS = ("transforms", "classifier", "tracker", "adapter")

T = TypeVar("T")


@dataclass(frozen=True)
class Config:
    name: str
    description: str = ""
    graph: ZoneGraph = field(default_factory=ZoneGraph)
    preset: str | Recipe = DEFAULT_PRESET
    ignore: tuple[str, ...] = ()
    """Patterns of channels that training leaves out."""


def parse_config(content: bytes, where: str) -> Config:
    root = _Value(_compose(content, where), "", where)
    if root.is_empty:
        raise InputError(f"{where} is empty; it needs at least a line such as `name: lab`")
    if (version := root.entries().get("format")) and version.number(int) > FORMAT:
        raise NewerFormatError(where, version.number(int), FORMAT)
    fields = root.fields(_FIELDS)
    if "name" not in fields:
        root.fail("the field name is missing; add a line such as `name: lab`")
    zones: dict[str, Zone] = {}
    for part in root.parts("zones"):
        for name, details in _zone_entries(part):
            if details and zones.get(canonical(name), Zone(name)) != Zone(name):
                part.fail(f"{name!r} is given twice; keep one")
            if details or canonical(name) not in zones:
                zones[canonical(name)] = _zone(name, details)
    edges = [_edge(item) for part in root.parts("edges") for item in part.items()]
    return Config(
        fields["name"].text(),
        fields["description"].text() if "description" in fields else "",
        ZoneGraph(zones.values(), edges),
        _preset(fields["preset"]) if "preset" in fields else DEFAULT_PRESET,
        tuple(canonical(item.text()) for item in _one_or_many(fields.get("ignore"))),
    )


def _compose(content: bytes, where: str) -> yaml.Node | None:
    """Nodes, not values: every scalar stays text (a zone may be `01` or `no`) and has a line."""
    if len(content) > MAX_BYTES:
        raise InputError(f"{where} is past the limit of 5 MB")
    try:
        node: yaml.Node | None = yaml.compose(content, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = "indent with spaces" if "\\t" in str(error.problem) else "check indents and brackets"
        raise InputError(f"{where}, line {line}: {error.problem}; {hint}") from None
    except (yaml.YAMLError, RecursionError):
        raise InputError(f"{where} is not readable YAML; save it as UTF-8 text") from None
    return node


def _edge(value: _Value) -> tuple[str, str]:
    ends = value.items() if isinstance(value.node, yaml.SequenceNode) else [value]
    if len(ends) != 2:
        named = "one zone only" if len(ends) == 1 else f"{len(ends)} zones"
        value.fail(f"this edge names {named}; write two, as in [room1, corridor]")
    a, b = ends[0].text(), ends[1].text()
    if canonical(a) == canonical(b):
        value.fail(f"this edge names one zone only, {a!r} twice; write two different zones")
    return a, b


def _zone_entries(value: _Value) -> list[tuple[str, dict[str, _Value]]]:
    if isinstance(value.node, yaml.SequenceNode):
        return [(item.text(), {}) for item in value.items()]
    return [(each.key, each.fields(_ZONE_FIELDS)) for each in value.entries().values()]


def _zone(name: str, fields: dict[str, _Value]) -> Zone:
    outline = [_corner(item) for item in fields["outline"].items()] if "outline" in fields else []
    if 0 < len(outline) < 3:
        fields["outline"].fail("an outline needs at least three corners")
    stay = fields["stay"].number(float) if "stay" in fields else None
    if stay is not None and stay <= 0:
        fields["stay"].fail("the usual stay is a positive number of seconds")
    title = fields["title"].text() if "title" in fields else ""
    floor = fields["floor"].number(int) if "floor" in fields else 0
    return Zone(name, title, floor, tuple(outline), stay)


def _corner(value: _Value) -> tuple[float, float]:
    if len(pair := value.items()) != 2:
        value.fail("a corner is [x, y], in metres with a decimal point")
    return pair[0].number(float), pair[1].number(float)


def _preset(value: _Value) -> str | Recipe:
    if isinstance(value.node, yaml.ScalarNode):
        return canonical(value.text())
    fields = value.fields(_PIPELINE_FIELDS)
    if "classifier" not in fields:
        value.fail("a spelled-out pipeline needs a classifier")
    tracker, adapter = (
        _stage(fields[key]) if key in fields else None for key in _PIPELINE_FIELDS[2:]
    )
    return Recipe(
        _stage(fields["classifier"]),
        tuple(map(_stage, _one_or_many(fields.get("transforms")))),
        Stage.parse_optional(tracker),
        Stage.parse_optional(adapter),
    )


def _stage(value: _Value) -> Stage:
    if isinstance(value.node, yaml.ScalarNode):
        return Stage.parse(value.text())
    options: dict[str, Any] = {
        key: [item.text() for item in each.items()]
        if isinstance(each.node, yaml.SequenceNode)
        else each.text()
        for key, each in value.entries().items()
    }
    if not isinstance(options.get("name"), str):
        value.fail("a stage with options needs a name, as in {name: NAME, option: 1}")
    return Stage.parse(options)


def _one_or_many(value: _Value | None) -> list[_Value]:
    if value is None:
        return []
    return value.items() if isinstance(value.node, yaml.SequenceNode) else [value]


@dataclass(frozen=True)
class _Value:
    """A node that knows its field's path."""

    node: yaml.Node | None
    path: str
    file: str
    key: str = ""

    def fail(self, problem: str) -> NoReturn:
        line = self.node.start_mark.line + 1 if self.node else 1
        subject = f"{self.path}: " if self.path else ""
        raise InputError(f"{self.file}, line {line}: {subject}{problem}")

    @property
    def is_empty(self) -> bool:
        return self.node is None or self.node.value in ("", "~", "null")

    def text(self) -> str:
        if not isinstance(self.node, yaml.ScalarNode) or not self.node.value.strip():
            self.fail("expected a name or other text; quote it if it has a colon or brackets")
        return tidy(self.node.value)

    def number(self, kind: Callable[[str], T]) -> T:
        text = self.text().replace("\N{MINUS SIGN}", "-").replace(",", ".")
        try:
            number = kind(text) if math.isfinite(float(text)) else None
        except ValueError:
            number = None
        if number is None:
            self.fail(f"{self.text()!r} is not a {'whole ' if kind is int else ''}number")
        return number

    def items(self) -> list[_Value]:
        if not isinstance(self.node, yaml.SequenceNode):
            self.fail("expected a list, with `- ` before each item")
        nodes = enumerate(self.node.value)
        return [_Value(node, f"{self.path}[{index}]", self.file) for index, node in nodes]

    def entries(self) -> dict[str, _Value]:
        entries: dict[str, _Value] = {}
        for label, value in self._pairs():
            if (key := canonical(value.key)) in entries and (self.path or key not in _LISTS):
                label.fail(f"{value.key!r} is given twice; keep one")
            entries[key] = value
        return entries

    def parts(self, key: str) -> list[_Value]:
        """Each value that is given for a key."""
        return [
            each for _, each in self._pairs() if canonical(each.key) == key and not each.is_empty
        ]

    def _pairs(self) -> Iterator[tuple[_Value, _Value]]:
        if self.is_empty:
            return
        if not isinstance(self.node, yaml.MappingNode):
            self.fail("expected lines of the form `key: value`, with a space after the colon")
        for key_node, node in self.node.value:
            key = (label := _Value(key_node, self.path, self.file)).text()
            yield label, _Value(node, f"{self.path}.{key}".lstrip("."), self.file, key)

    def fields(self, known: Collection[str]) -> dict[str, _Value]:
        """The entries that have a value, all of which must be known."""
        entries = self.entries()
        for key, value in entries.items():
            if key not in known:
                value.fail(f"unknown field; {suggestion(key, known)}")
        return {key: value for key, value in entries.items() if not value.is_empty}
