"""Prometheus metrics. No label names a device, since where someone is, is personal data."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

if TYPE_CHECKING:
    from gsmloc_server.tracking import TrackedSite

BUCKETS = (0.0002, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.03, 0.1, 0.3, 1)
GAUGES = {
    "devices": ("Devices by status.", "status"),
    "zone_devices": ("Devices present in a zone.", "zone"),
    "drift_devices": ("Devices, not away, that hear changed channels.",),
    "drift_channels": ("Channels changed or new since the survey, for any such device.", "kind"),
    "trained": ("1 if the site has a model.",),
    "problem": ("1 if the latest reload or retraining failed, or a source or sink fails.",),
    "generation": ("How often the site has been reloaded.",),
}


class SiteMetrics(NamedTuple):
    scans: Counter
    unknown: Counter
    seconds: Histogram


class Metrics(Collector):
    def __init__(self, sites: Sequence[TrackedSite]) -> None:
        self._sites = sites
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        registry.register(self)
        self.refused = Counter("gsmloc_refused", "Requests refused.", ["status"], registry=registry)
        self._scans = Counter("gsmloc_scans", "Scans tracked.", ["site"], registry=registry)
        self._unknown = Counter(
            "gsmloc_unknown_scans", "Scans like no surveyed zone.", ["site"], registry=registry
        )
        self._seconds = Histogram(
            "gsmloc_engine_seconds",
            "The engine's time for one request.",
            ["site"],
            buckets=BUCKETS,
            registry=registry,
        )

    def of(self, site: str) -> SiteMetrics:
        return SiteMetrics(
            self._scans.labels(site), self._unknown.labels(site), self._seconds.labels(site)
        )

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
