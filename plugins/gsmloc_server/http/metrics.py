"""Prometheus metrics. No label names a device, since where someone is, is personal data."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from prometheus_client import (
    CollectorRegistry,
    Counter,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from gsmloc_server.live.counters import SCANS, SECONDS, UNKNOWN
from gsmloc_server.live.tracking import TrackedSite

REFUSED = Counter("gsmloc_refused", "Requests refused.", ["status"], registry=None)
GAUGES = {
    "devices": ("Devices by status.", "status"),
    "zone_devices": ("Devices present in a zone.", "zone"),
    "drift_devices": ("Devices, not away, that hear changed channels.",),
    "drift_channels": ("Channels changed or new since the survey, for any such device.", "kind"),
    "trained": ("1 if the site has a model.",),
    "problem": ("1 if the latest reload or retraining failed, or a source or sink fails.",),
    "generation": ("How often the site has been reloaded.",),
}


class Metrics(Collector):
    def __init__(self, sites: Sequence[TrackedSite]) -> None:
        self._sites = sites
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        registry.register(self)
        for counted in (SCANS, UNKNOWN, SECONDS, REFUSED):
            registry.register(counted)

    def text(self) -> str:
        return generate_latest(self._registry).decode()

    def collect(self) -> Iterator[GaugeMetricFamily]:
        families = {
            name: GaugeMetricFamily(f"gsmloc_{name}", meaning, labels=["site", *labels])
            for name, (meaning, *labels) in GAUGES.items()
        }
        for site in self._sites:
            for name, *labels, value in _readings(site):
                families[str(name)].add_metric([site.live.name, *map(str, labels)], float(value))
        yield from families.values()


def _readings(site: TrackedSite) -> Iterator[tuple[str, float] | tuple[str, str, float]]:
    occupancy, state = site.occupancy(), site.live.state()
    drifts = [site.drift(presence) for presence in site.roster if not presence.away]
    yield "devices", "present", sum(occupancy.zones.values())
    yield "devices", "unknown", occupancy.unknown
    yield "devices", "away", occupancy.away
    yield from (("zone_devices", zone, count) for zone, count in occupancy.zones.items())
    yield "drift_devices", sum(bool(drift.changed) for drift in drifts)
    yield "drift_channels", "changed", len({name for drift in drifts for name in drift.changed})
    yield "drift_channels", "new", len({name for drift in drifts for name in drift.new})
    yield "trained", state.trained
    yield "problem", state.problem is not None
    yield "generation", state.generation
