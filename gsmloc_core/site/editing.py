"""Renames, merges, removes and links zones, in site.yaml and in the surveys together."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

import webencodings
import yaml

from gsmloc_core.basics.errors import InputError, SiteError
from gsmloc_core.basics.names import canonical, tidy
from gsmloc_core.data.zones import ZoneGraph
from gsmloc_core.model.file import write_model
from gsmloc_core.site.config import parse_config
from gsmloc_core.site.folder import CONFIG, MODEL, Transaction
from gsmloc_core.site.index import Survey
from gsmloc_core.site.site import Site
from gsmloc_core.site.yaml_text import YamlText, scalar

log = logging.getLogger("gsmloc")


@contextmanager
def editing(site: Site) -> Iterator[Editor]:
    with site.files.changing() as transaction:
        yield Editor(Site(site.files, site.registry), transaction)


class Editor:
    """Makes one change, in site.yaml, the surveys and the model together or not at all."""

    def __init__(self, site: Site, transaction: Transaction) -> None:
        self._transaction = transaction
        self.site = site
        text = webencodings.decode(site.files.read(CONFIG), "utf-8")[0]
        self._line_end = "\r\n" if "\r\n" in text else "\n"
        self._yaml = YamlText(text.replace("\r\n", "\n"))

    @cached_property
    def _zones(self) -> ZoneGraph:
        surveys = self.site.surveys
        labels = {zone for survey in surveys for zone in surveys.read(survey).zones}
        return self.site.graph.starting_with(sorted(labels - {""}))

    def rename(self, zone: str, new: str) -> None:
        zone, new = self._zones[zone].name, _named(new)
        if new in self._zones and canonical(new) != canonical(zone):
            raise InputError(f"there is a zone {new!r} already; join the two with `zones merge`")
        model = self.site.model() if self.site.provenance() else None
        was_current = self.site.staleness() is None
        self._yaml.replace(self._mentions(zone), new)
        self._save()
        surveys = self._relabel(zone, new)
        if model:
            # Only a name changed, so the model need not be trained again.
            zones = tuple(
                new if canonical(z) == canonical(zone) else z for z in model.calibration.zones
            )
            if len(set(map(canonical, zones))) < len(zones):
                return
            inputs = self.site.inputs(surveys) if was_current else model.provenance.inputs
            renamed = replace(
                model,
                zones=zones[: len(model.zones)],
                calibration=replace(model.calibration, zones=zones),
                provenance=replace(model.provenance, inputs=inputs),
            )
            with self._transaction.replacing(MODEL) as scratch:
                write_model(renamed, scratch)

    def merge(self, zone: str, into: str) -> None:
        zone, into = self._two(zone, into)
        self._drop_description(zone)
        self._yaml.replace(self._mentions(zone), into)
        self._drop_edges(lambda ends, earlier: len(ends) == 1 or ends in earlier)
        self._save()
        self._relabel(zone, into)

    def remove(self, zone: str) -> None:
        zone = self._zones[zone].name
        self._drop_description(zone)
        self._drop_edges(lambda ends, _: canonical(zone) in ends)
        self._save()
        self._relabel(zone, "")

    def link(self, zone: str, other: str) -> None:
        """Either zone may be new: a corridor needs no survey."""
        a, b = (self._zones[n].name if n in self._zones else _named(n) for n in (zone, other))
        if canonical(a) == canonical(b):
            raise InputError(f"an edge needs two different zones, not {a!r} twice")
        for name in {a, b} - set(self._zones.names):
            log.info("%s is a new zone, with no survey.", name)
        if {canonical(a), canonical(b)} not in map(_ends, self._items("edges")):
            self._yaml.append("edges", f"[{scalar(a)}, {scalar(b)}]")
            self._save()

    def unlink(self, zone: str, other: str) -> None:
        pair = set(map(canonical, self._two(zone, other)))
        if pair not in map(_ends, self._items("edges")):
            raise InputError(f"{zone} and {other} are not linked; see `gsmloc zones list`")
        self._drop_edges(lambda ends, _: ends == pair)
        self._save()

    def label_survey(self, id: str, zone: str) -> None:
        surveys = self.site.surveys
        labels = {canonical(name) for name in set(surveys.read(surveys[id]).zones)} - {""}
        if len(labels) != 1:
            raise InputError(f"survey {id} has {len(labels)} zones; only one of one zone can move")
        self._relabel(labels.pop(), _named(zone), only=surveys[id].id)

    def _relabel(self, old: str, new: str, only: str | None = None) -> list[Survey]:
        surveys = self.site.surveys.relabelled(old, new, only)
        self.site.surveys.stage(surveys, self._transaction)
        return surveys

    def _two(self, zone: str, other: str) -> tuple[str, str]:
        a, b = self._zones[zone].name, self._zones[other].name
        if a == b:
            raise InputError(f"name two different zones, not {a!r} twice")
        return a, b

    def _items(self, field: str) -> list[Any]:
        nodes = self._yaml.fields(field)
        return [each for n in nodes if isinstance(n, yaml.CollectionNode) for each in n.value]

    def _descriptions(self, zone: str) -> list[tuple[yaml.Node, yaml.Node]]:
        """The key and value under `zones:`. In a plain list of names, both are the name."""
        pairs = (each if isinstance(each, tuple) else (each, each) for each in self._items("zones"))
        return [(key, value) for key, value in pairs if canonical(key.value) == canonical(zone)]

    def _mentions(self, zone: str) -> list[yaml.Node]:
        ends = [end for edge in self._items("edges") for end in edge.value]
        keys = [key for key, _ in self._descriptions(zone)]
        return keys + [end for end in ends if canonical(end.value) == canonical(zone)]

    def _drop_description(self, zone: str) -> None:
        for key, value in reversed(self._descriptions(zone)):
            self._yaml.delete(key, value)

    def _drop_edges(self, unwanted: Callable[[set[str], list[set[str]]], bool]) -> None:
        edges = list(map(_ends, self._items("edges")))
        for index in reversed(range(len(edges))):
            if unwanted(edges[index], edges[:index]):
                edge = self._items("edges")[index]
                self._yaml.delete(edge, edge)

    def _save(self) -> None:
        content = self._yaml.text.replace("\n", self._line_end).encode()
        where = self.site.files.where(CONFIG)
        try:
            parse_config(content, where)
        except InputError:
            raise SiteError(f"{where} is laid out in a way that we cannot edit; edit it") from None
        self._transaction.write(CONFIG, content)


def _ends(edge: yaml.Node) -> set[str]:
    return {canonical(end.value) for end in edge.value}


def _named(name: str) -> str:
    if not tidy(name):
        raise InputError("a zone's name cannot be empty")
    return tidy(name)
