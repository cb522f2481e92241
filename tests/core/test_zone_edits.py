"""Any sequence of zone edits agrees with a simple model of them."""

import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from gsmloc_core import InputError, ScanTable, Site
from gsmloc_core.site.editing import editing

names = st.sampled_from("abcd")


class ZoneEdits(RuleBasedStateMachine):
    """A scan is known by its time. It has a zone, and is in use or removed."""

    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        Site.create(self.folder)
        self.zone, self.removed, self.survey, self.edges = {}, set(), {}, set()
        self.clock = 0
        self.add("aabc", live=False)

    def teardown(self):
        shutil.rmtree(self.folder)

    @property
    def site(self):
        return Site.open(self.folder)

    def used(self):
        return {time: zone for time, zone in self.zone.items() if time not in self.removed}

    def known(self):
        return {*self.used().values(), *(end for edge in self.edges for end in edge)}

    def edit(self, allowed, action, *arguments):
        if allowed:
            with editing(self.site) as editor:
                getattr(editor, action)(*arguments)
        else:
            with pytest.raises(InputError), editing(self.site) as editor:
                getattr(editor, action)(*arguments)
        return allowed

    def move(self, old, new):
        self.zone |= {time: new for time, zone in self.used().items() if zone == old}
        edges = {frozenset(new if end == old else end for end in edge) for edge in self.edges}
        self.edges = {edge for edge in edges if len(edge) == 2}

    @rule(zones=st.text("abcd", min_size=1, max_size=3), live=st.booleans())
    def add(self, zones, live):
        times = range(self.clock, self.clock + len(zones))
        origin, self.clock = f"from{self.clock}", times.stop
        scans = ScanTable.of(["ap"], [[-70]] * len(zones), times, "", list(zones))
        if live:
            self.site.surveys.journal(origin).append(scans)
        else:
            self.site.surveys.add([(origin, scans, None)])
        self.zone |= zip(times, zones, strict=True)
        self.survey[origin] = times

    @rule(old=names, new=names)
    def rename(self, old, new):
        allowed = old in self.known() and (new == old or new not in self.known())
        if self.edit(allowed, "rename", old.upper(), new):
            self.move(old, new)

    @rule(old=names, new=names)
    def merge(self, old, new):
        if self.edit(old != new and {old, new} <= self.known(), "merge", old, new):
            self.move(old, new)

    @rule(name=names)
    def remove(self, name):
        if self.edit(name in self.known(), "remove", name):
            self.removed |= {time for time, zone in self.zone.items() if zone == name}
            self.edges = {edge for edge in self.edges if name not in edge}

    @rule(name=names)
    def restore(self, name):
        if back := {time for time in self.removed if self.zone[time] == name}:
            assert self.site.surveys.restore(name) == len(back)
            self.removed -= back
        else:
            with pytest.raises(InputError, match="no removed zone"):
                self.site.surveys.restore(name)

    @rule(a=names, b=names)
    def link(self, a, b):
        if self.edit(a != b, "link", a, b):
            self.edges.add(frozenset((a, b)))

    @rule(a=names, b=names)
    def unlink(self, a, b):
        if self.edit({a, b} in self.edges, "unlink", a, b):
            self.edges.remove({a, b})

    @precondition(lambda self: self.survey)
    @rule(data=st.data(), name=names)
    def label_survey(self, data, name):
        origin = data.draw(st.sampled_from(list(self.survey)))
        times = self.used().keys() & self.survey[origin]
        if self.edit(len({self.zone[time] for time in times}) == 1, "label_survey", origin, name):
            self.zone |= dict.fromkeys(times, name)

    @precondition(lambda self: len(self.survey) > 1)
    @rule(data=st.data())
    def remove_survey(self, data):
        self.site.surveys.remove(origin := data.draw(st.sampled_from(list(self.survey))))
        for time in self.survey.pop(origin):
            del self.zone[time]
            self.removed.discard(time)

    @invariant()
    def agrees(self):
        site = self.site
        assert {scan.time: scan.zone for scan in site.scans()} == self.used()
        assert sorted(map(sorted, site.graph.edges)) == sorted(map(sorted, self.edges))


TestZoneEdits = ZoneEdits.TestCase
TestZoneEdits.settings = settings(max_examples=12, stateful_step_count=25)
