"""Prometheus metrics. No label names a device, since where someone is, is personal data."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from prometheus_client import Counter, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric, Sample

from gsmloc_server.http.workers import Worker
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


_SUMMED = ("_total", "_bucket", "_count", "_sum", "_bytes", "_open_fds")
_PROCESS = ProcessCollector(registry=None)


class _Collected(NamedTuple):
    families: list[Metric]

    def collect(self) -> list[Metric]:
        return self.families


async def text(worker: Worker) -> str:
    """The counters are summed over the workers. Each worker sees every device."""
    families = map(_summed, *await worker.call_all(_counted))
    return generate_latest(_Collected([*families, *_gauges(worker.server.sites)])).decode()


async def _counted(worker: Worker) -> list[Metric]:
    counters = _PROCESS, SCANS, UNKNOWN, SECONDS, REFUSED
    return [family for each in counters for family in each.collect()]


def _summed(total: Metric, *others: Metric) -> Metric:
    samples: dict[object, Sample] = {}
    for sample in (sample for family in (total, *others) for sample in family.samples):
        known = samples.setdefault(key := (sample.name, *sample.labels.items()), sample)
        if known is not sample and sample.name.endswith(_SUMMED):
            samples[key] = known._replace(value=known.value + sample.value)
    total.samples = list(samples.values())
    return total


def _gauges(sites: Sequence[TrackedSite]) -> Iterable[Metric]:
    families = {
        name: GaugeMetricFamily(f"gsmloc_{name}", meaning, labels=["site", *labels])
        for name, (meaning, *labels) in GAUGES.items()
    }
    for site in sites:
        for name, *labels, value in _readings(site):
            families[str(name)].add_metric([site.live.name, *map(str, labels)], float(value))
    return families.values()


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
