"""The bodies of the HTTP API. They check what comes in and generate the OpenAPI schemas."""

from typing import Annotated, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from gsmloc_server import limits

EARLIEST_TIME = 946_684_800
"""The year 2000. An earlier time is from a clock that was never set."""
LATEST_TIME = 10**11
"""In the year 5138. A larger number is milliseconds sent by mistake."""

Name = Annotated[str, Meta(min_length=1, max_length=limits.NAME_LENGTH)]
Level = Annotated[
    float, Meta(ge=-limits.LEVEL, le=limits.LEVEL, description="dBm, or relative dB from an SDR")
]
Time = Annotated[float, Meta(ge=0, lt=LATEST_TIME, description="Unix seconds")]
NamedLevels = Annotated[dict[str, Level | None], Meta(max_length=limits.CHANNELS)]
Channels = Annotated[list[str], Meta(max_length=limits.CHANNELS)]
Offline = Annotated[
    frozenset[Name],
    Meta(max_length=limits.RECEIVERS, description="Channels whose receivers are known to be off"),
]
Status = Literal["present", "unknown", "away"]


class Scan(Struct, forbid_unknown_fields=True):
    """What a device heard. A channel that is absent or null was not heard."""

    device: Name
    levels: NamedLevels
    time: Time | None = None
    unit: Literal["dBm", "dB"] | None = None
    offline: Offline = frozenset()


class Row(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """One scan of a batch. `levels` is a list if the batch names its `channels`."""

    device: Name
    levels: NamedLevels | list[Level | None]
    time: Time | None = None


class Batch(Struct, forbid_unknown_fields=True, omit_defaults=True, kw_only=True):
    """Scans of any devices, each device's in time order."""

    scans: Annotated[list[Row], Meta(max_length=limits.BATCH_SCANS)]
    channels: Channels | None = None
    unit: Literal["dBm", "dB"] | None = None
    offline: Offline = frozenset()


class Survey(Batch, kw_only=True):
    """Scans that were all taken in one zone."""

    zone: Name


class Reading(Struct, forbid_unknown_fields=True):
    """One channel's level in dBm, such as `rx:hall` hearing a phone. With a `zone` it surveys."""

    device: Name
    channel: Name
    level: Level
    time: Time | None = None
    zone: Name | None = None


class Readings(Struct, forbid_unknown_fields=True):
    """Readings of any devices. `online` says by channel whether its receiver works."""

    readings: Annotated[list[Reading], Meta(max_length=limits.BATCH_READINGS)]
    online: Annotated[dict[Name, bool], Meta(max_length=limits.RECEIVERS)] = {}


class Estimate(Struct, omit_defaults=True):
    """`zone` is null for "unknown". `warning` says why a scan cannot suit the site.
    `site` is there if the server chose it, and null if the scan is like none."""

    device: str
    time: float | None
    zone: str | None
    confidence: float
    warning: str | None = None
    site: str | UnsetType | None = UNSET


class Estimates(Struct, omit_defaults=True):
    """An estimate a scan, in the order of the batch."""

    estimates: list[Estimate]
    warning: str | None = None


class Stored(Struct):
    """How many scans are now on disk."""

    stored: int


class Drift(Struct, frozen=True):
    """Channels that differ from the survey, and transmitters that it did not hear."""

    changed: tuple[str, ...]
    new: tuple[str, ...]


class Device(Struct):
    """`age` is the seconds since its latest scan arrived. `zone` is null unless it is present.
    `gain` is the dB by which its levels lie above the survey's, if the adapter estimates that.
    While its `clock` is wrong, its scans get their time of arrival."""

    device: str
    status: Status
    zone: str | None
    confidence: float
    time: float | None
    age: float
    drift: Drift
    gain: float | None
    clock: Literal["ok", "wrong"]
    site: str


class Move(Struct):
    """A change of a device's zone or status. `time` is the scan's; for `away`, its last one's."""

    device: str
    status: Status
    zone: str | None
    time: float


class Occupancy(Struct):
    """How many devices are in each zone, in none that is known, and silent."""

    zones: dict[str, int]
    unknown: int
    away: int


class Headcount(Struct):
    """How many devices were in each zone at a moment, and in none that is known."""

    time: float
    zones: dict[str, int]
    unknown: int


class Position(Struct):
    """Where a device was at `time`. Unless it was away, `start` and `end` are that visit's."""

    device: str
    status: Status
    zone: str | None
    time: float
    start: float | None
    end: float | None


class Zone(Struct):
    """`outline` is a polygon in metres. A zone without one has a `cell`: a column and a row."""

    name: str
    title: str
    floor: int
    outline: tuple[tuple[float, float], ...]
    cell: tuple[int, int] | None


class SiteState(Struct):
    """`generation` counts reloads. `problem` is why a reload, training, source or sink failed."""

    name: str
    trained: bool
    writable: bool
    training: bool
    generation: int
    problem: str | None


class Events(Struct):
    """A WebSocket message: what has changed since the one before."""

    site: SiteState
    devices: list[Device]
    moves: list[Move]
    forgotten: list[str]


class Plan(Struct):
    """A site's zones and the passages between them."""

    name: str
    zones: list[Zone]
    edges: tuple[tuple[str, str], ...]


class ZoneFigures(Struct):
    zone: str
    scans: int
    held_out_accuracy: float | None


class Model(Struct):
    """A kept model. `date` is in UTC, and `digest` is its file's SHA-256."""

    number: int
    current: bool
    date: str | None
    digest: str
    pipeline: str
    held_out_by: str
    held_out_accuracy: float | None
    zones: list[ZoneFigures]


class Rollback(Struct, forbid_unknown_fields=True):
    """Without a `number`, to the model that the present one replaced."""

    number: int | None = None


class Health(Struct):
    """A degraded server still answers: a site has a problem or no model, or `store` says why
    it cannot be written to."""

    status: Literal["ok", "degraded"]
    sites: list[SiteState]
    store: str | None


class Outcome(Struct):
    """Every refusal, and FIND3's plain replies."""

    success: bool
    message: str
