"""What tracking counts for Prometheus."""

from prometheus_client import Counter, Histogram

SCANS = Counter("gsmloc_scans", "Scans tracked.", ["site"], registry=None)
UNKNOWN = Counter("gsmloc_unknown_scans", "Scans like no surveyed zone.", ["site"], registry=None)
SECONDS = Histogram(
    "gsmloc_engine_seconds",
    "The engine's time for one request.",
    ["site"],
    buckets=(0.0002, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.03, 0.1, 0.3, 1),
    registry=None,
)


class SiteMetrics:
    def __init__(self, site: str) -> None:
        self.scans = SCANS.labels(site)
        self.unknown = UNKNOWN.labels(site)
        self.seconds = SECONDS.labels(site)
