"""Devices that roam: each scan goes to the site that it sounds like."""

import asyncio
import math
from collections.abc import Sequence
from itertools import groupby
from weakref import WeakKeyDictionary

import numpy as np

from gsmloc_core import Estimate, Model, ScanTable, SiteError
from gsmloc_core.toolkit import Floats, Unit, above_floor, canonical
from gsmloc_server.events import Event
from gsmloc_server.live.roster import Presence
from gsmloc_server.live.timeline import Timed, Timelines
from gsmloc_server.live.tracking import LATE, Late, TrackedSite
from gsmloc_server.refusal import Refusal

CLEARLY_NEARER = 0.6
"""While its own site knows a scan, a device moves only to one that leaves this share as much of
the scan unexplained."""

Placed = tuple[TrackedSite | None, Estimate]

_PROFILES: WeakKeyDictionary[Model, tuple[frozenset[str], Floats]] = WeakKeyDictionary()


def track(
    sites: Sequence[TrackedSite], blocks: Sequence[ScanTable], unit: Unit | None = None
) -> tuple[list[Placed], str | None]:
    """Place all of the scans at any of these sites, or refuse all. Also says why they were of no
    use, if none of them was."""
    fitting = _fitting(sites, unit)
    current: dict[str, tuple[TrackedSite | None, bool]] = {}
    chosen = [_choose(fitting, scans, current) for scans in blocks]
    for site in {site for own in chosen for site in own if site}:
        pairs = zip(blocks, chosen, strict=True)
        site.check_room([b.devices[row] for b, own in pairs for row in _rows_at(site, own)])
    timelines = Timelines(lambda name: (found := _latest(fitting, name)) and found[1])
    placed = []
    for scans, own in zip(blocks, chosen, strict=True):
        period = next(filter(None, own), fitting[0]).live.engine.model.calibration.period
        placed += _place(fitting, Timed.of(scans, timelines, period), own, timelines)
    if placed and all(isinstance(estimate, Late) for _, estimate in placed):
        return placed, LATE
    if not placed or any(estimate.zone for _, estimate in placed):
        return placed, None
    if first := placed[0][0]:
        return placed, first.live.engine.model.mismatch(blocks[0])
    return placed, "the scans share no channel with any site's survey"


def locate(sites: Sequence[TrackedSite], device: str) -> tuple[TrackedSite, Presence]:
    """The site at which a device is, or was heard last."""
    if found := _latest(sites, device):
        return found
    raise Refusal(404, f"no device {device!r} has been heard; post a scan of it first")


async def forget(sites: Sequence[TrackedSite], site: TrackedSite, device: str) -> None:
    """At this site and, if it roams, at all of `sites`. Elsewhere its name is another device's."""
    roams = any((each := other.roster.get(device)) and each.origin for other in sites)
    done = [each.forget(device) for each in (sites if roams else [site])]
    _, waiting = await asyncio.wait(map(asyncio.wrap_future, done), timeout=10)
    if waiting:
        raise Refusal(503, "the store is away, and still has the device; ask again later")
    for future in done:
        future.result()


def _fitting(sites: Sequence[TrackedSite], unit: Unit | None) -> list[TrackedSite]:
    if not (trained := [site for site in sites if site.live.trained]):
        raise SiteError(sites[0].live.no_model if sites else "this token is for no site here")
    fitting = [site for site in trained if not unit or site.live.engine.model.unit in (None, unit)]
    if not fitting:
        trained[0].live.engine.model.check_unit(unit)
    return fitting


def _latest(sites: Sequence[TrackedSite], device: str) -> tuple[TrackedSite, Presence] | None:
    found = [(site, presence) for site in sites if (presence := site.roster.get(device))]
    return max(found, key=lambda pair: (not pair[1].away, pair[1].last_seen), default=None)


def _choose(
    sites: Sequence[TrackedSite],
    scans: ScanTable,
    current: dict[str, tuple[TrackedSite | None, bool]],
) -> list[TrackedSite | None]:
    """Each scan's site. `current` has each device's last one, and whether it was away from it."""
    if len(sites) == 1:
        return [sites[0]] * len(scans)
    likeness = np.array([_likeness(site.live.engine.model, scans) for site in sites]).T
    chosen = []
    for row, (name, alike) in enumerate(zip(scans.devices, likeness.tolist(), strict=True)):
        if (key := canonical(name)) not in current:
            found = _latest(sites, name)
            current[key] = (found[0], found[1].away) if found else (None, True)
        (own, away), best = current[key], sites[alike.index(max(alike))]
        if best is not own and max(alike) > 0:
            scan = scans[row : row + 1]
            nearer = own and 1 - max(alike) < CLEARLY_NEARER * (1 - alike[sites.index(own)])
            if not own or (_knows(best, scan) and (away or nearer or not _knows(own, scan))):
                own = best
        current[key] = own, False
        chosen.append(own)
    return chosen


def _likeness(model: Model, scans: ScanTable) -> Floats:
    """For each scan, the cosine between its levels and the nearest zone's, above the floor."""
    channels, zones = _profile(model)
    if channels.isdisjoint(scans.channels):
        return np.zeros(len(scans))
    spectra = model.spectra
    length = np.linalg.norm(above_floor(scans.levels, spectra.floor), axis=1)
    along = above_floor(scans.aligned(spectra.channels), spectra.floor).dot(zones).max(axis=1)
    likeness: Floats = along / np.maximum(length, 1e-9)
    return likeness


def _profile(model: Model) -> tuple[frozenset[str], Floats]:
    if model not in _PROFILES:
        raised = (model.spectra.mean - model.spectra.floor).T
        lengths = np.maximum(np.linalg.norm(raised, axis=0), 1e-9)
        _PROFILES[model] = frozenset(model.spectra.channels), raised / lengths
    return _PROFILES[model]


def _knows(site: TrackedSite, scan: ScanTable) -> bool:
    model = site.live.engine.model
    elsewhere = model.elsewhere(scan)
    return not (
        np.isnan(model.probabilities(scan)[0, 0]) or (elsewhere is not None and elsewhere[0])
    )


def _rows_at(site: TrackedSite, chosen: Sequence[TrackedSite | None]) -> list[int]:
    return [row for row, each in enumerate(chosen) if each is site]


def _place(
    sites: Sequence[TrackedSite],
    timed: Timed,
    chosen: Sequence[TrackedSite | None],
    timelines: Timelines,
) -> list[Placed]:
    """Each site takes its scans together, but no device's stays at two sites are reordered."""
    turns: dict[tuple[int, TrackedSite | None], list[int]] = {}
    for own in timed.scans.rows_by_device().values():
        for turn, (site, stay) in enumerate(groupby(own.tolist(), chosen.__getitem__)):
            turns.setdefault((turn, site), []).extend(stay)
    placed: dict[int, Placed] = {}
    for (_, site), rows in sorted(turns.items(), key=lambda item: item[0][0]):
        part = timed if len(turns) == 1 else timed.take(np.array(sorted(rows)))
        moments = zip(part.scans.devices, part.times.tolist(), strict=True)
        if site is None:
            estimates = [Estimate(None, 0.0, None, moment, name) for name, moment in moments]
        else:
            on_time = [(name, moment) for name, moment in moments if not math.isnan(moment)]
            for name, moment in dict(reversed(on_time)).items():
                _arrive(sites, site, name, moment)
            estimates = site.place(part, timelines)
        placed |= {row: (site, each) for row, each in zip(sorted(rows), estimates, strict=True)}
    return [placed[row] for row in range(len(chosen))]


def _arrive(sites: Sequence[TrackedSite], site: TrackedSite, device: str, moment: float) -> None:
    known = [(each, presence) for each in sites if (presence := each.roster.get(device))]
    first = min(known, key=lambda pair: pair[1].first_seen, default=None)
    origin = (first[1].origin or first[0].live.name) if first else site.live.name
    presence = site.roster.heard(device)
    arrives = presence.away or not presence.origin
    for other, there in known:
        if other is not site and (arrives or not there.away):
            other.depart(there)
    if arrives:
        site.notify(Event("arrived", site.live.name, moment, presence.name, origin=origin))
    presence.origin = origin
