"""A scan as FIND3's clients post it and its server dumps it."""

from functools import lru_cache
from typing import Annotated

from msgspec import Meta, Struct, field

from gsmloc_core import toolkit
from gsmloc_server import limits
from gsmloc_server.messages import EARLIEST_TIME, LATEST_TIME, Name

Label = Annotated[str, Meta(max_length=limits.NAME_LENGTH)]
Moment = Annotated[int, Meta(ge=0, lt=LATEST_TIME * 1000, description="Unix ms or s; 0 is now")]
Readings = Annotated[dict[str, float], Meta(max_length=limits.CHANNELS)]

NO_RSSI = {"wifi": (127, -127), "bluetooth": (127, -127)}
"""What radios report for "not available". Android's -32768 is outside the range of levels."""


class Gps(Struct, omit_defaults=True, frozen=True):
    """Echoed, but not used or stored."""

    lat: float | None = None
    lon: float | None = None
    alt: float | None = None


class Find3Scan(Struct):
    """Family (the site), device, time, location (marks a survey scan) and sensors by type."""

    f: Name
    d: Name
    s: Annotated[dict[Label, Readings | None], Meta(max_length=64)]
    t: Moment | None = None
    l: Label | None = None  # noqa: E741
    gps: Gps | None = None

    def __post_init__(self) -> None:
        self.s = {kind: _measured(kind, readings or {}) for kind, readings in self.s.items()}

    @property
    def device(self) -> str:
        return self.d.strip().lower()

    @property
    def zone(self) -> str:
        return (self.l or "").strip().lower()

    @property
    def time(self) -> float | None:
        """Unix seconds, if the device has a clock. The ESP client sends seconds, counted from
        its start until the clock is set; the others send milliseconds."""
        moment = self.t or 0
        seconds = moment if moment < LATEST_TIME else moment / 1000
        return seconds if seconds >= EARLIEST_TIME else None

    def levels(self, known: frozenset[str] = frozenset()) -> dict[str, float]:
        """The readings by channel name. `known` are the channels of the site's survey."""
        levels: dict[str, float] = {}
        for kind, readings in self.s.items():
            if readings:
                names = _channels(kind, tuple(readings), known)
                levels.update(zip(names, readings.values(), strict=True))
        return levels


class PassiveSettings(Struct):
    """A `location` starts a survey by the `device`, and none ends it. Other keys are ignored."""

    family: Name
    device: Label = ""
    location: Label = ""


class AccessPoint(Struct):
    mac: str
    rssi: float


class OlderScan(Struct):
    """The body of FIND 1's clients."""

    group: Name
    username: Name
    fingerprint: Annotated[list[AccessPoint], Meta(max_length=limits.CHANNELS)] = field(
        name="wifi-fingerprint"
    )
    location: Label | None = None
    timestamp: Moment | None = None

    @property
    def device(self) -> str:
        return self.username

    def current(self) -> Find3Scan:
        wifi = {point.mac: point.rssi for point in self.fingerprint}
        return Find3Scan(self.group, self.username, {"wifi": wifi}, self.timestamp, self.location)


def channel_name(kind: str, sensor: str, known: frozenset[str] = frozenset()) -> str:
    """`wifi:MAC` and the like; for the type `gsm`, the band's name for an ARFCN.

    Where the survey has the channel only as the bare id or in the PCS band, that name is used.
    """
    kind, sensor = toolkit.canonical(kind), toolkit.canonical(sensor)
    usual, other = f"{kind}:{sensor}", sensor
    if kind == "gsm" and sensor.isdecimal() and len(sensor) < 5:
        arfcn = int(sensor)
        usual, other = (
            toolkit.gsm_channel(arfcn) or usual,
            toolkit.gsm_channel(arfcn, pcs=True) or other,
        )
    elif kind == "gsm" and sensor.partition(":")[0] in toolkit.BANDS:
        usual = sensor
    return usual if usual in known else next((n for n in (other, sensor) if n in known), usual)


def _measured(kind: str, readings: dict[str, float]) -> dict[str, float]:
    """The readings that have both an address and a level."""
    placeholders = NO_RSSI.get(toolkit.canonical(kind), ())
    return {
        sensor: level
        for sensor, level in readings.items()
        if abs(level) <= limits.LEVEL and level not in placeholders and sensor.strip()
    }


@lru_cache(maxsize=16)
def _channels(kind: str, sensors: tuple[str, ...], known: frozenset[str]) -> tuple[str, ...]:
    return tuple(channel_name(kind, sensor, known) for sensor in sensors)
