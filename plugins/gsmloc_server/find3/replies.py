"""What FIND3's clients expect back."""

from datetime import UTC, datetime

from msgspec import Struct, field

from gsmloc_core import Estimate
from gsmloc_server.find3.body import Find3Scan, Gps
from gsmloc_server.live.roster import Presence
from gsmloc_server.messages import Outcome

GUESSES = 10
UNKNOWN, AWAY = "?", "away"


class Guess(Struct):
    location: str
    probability: float


class Prediction(Struct):
    """`locations` are keys of `location_names`."""

    name: str
    locations: list[str]
    probabilities: list[float]


class Analysis(Struct, omit_defaults=True):
    guesses: list[Guess]
    location_names: dict[str, str]
    predictions: list[Prediction]
    is_unknown: bool = False


class Sensors(Struct, omit_defaults=True):
    t: int
    f: str
    d: str
    s: dict[str, dict[str, float]]
    gps: Gps
    l: str = ""  # noqa: E741


class Push(Struct):
    """A WebSocket message."""

    sensors: Sensors
    guesses: list[Guess]
    location: str
    time: int


class Classified(Outcome):
    analysis: Analysis


class Located(Classified):
    sensors: Sensors


class Basic(Struct):
    loc: str
    prob: float
    seen: int
    gps: Gps


class BasicLocation(Outcome):
    data: Basic


class DeviceLocation(Struct):
    device: str
    sensors: Sensors
    prediction: Guess


class Locations(Outcome):
    locations: list[DeviceLocation]


class DeviceNames(Outcome):
    devices: list[str]


class Occupant(Struct):
    device: str
    timestamp: datetime
    probability: float
    active_mins: int
    first_seen: datetime
    randomized: bool = False
    num_scanners: int = 1
    vendor: str = ""


class Room(Struct):
    location: str
    total: int
    devices: list[Occupant]
    gps: Gps = field(default_factory=Gps)


class Rooms(Outcome):
    locations: list[Room]


NO_ANALYSIS = Analysis([Guess(UNKNOWN, 1)], {}, [], is_unknown=True)


def guesses(estimate: Estimate) -> list[Guess]:
    """The answer comes first, also while the tracker holds it against a likelier newcomer."""
    if estimate.zone is None:
        return [Guess(UNKNOWN, 1)]
    answer = Guess(estimate.zone, round(estimate.confidence, 4))
    others = [(zone, p) for zone, p in estimate.ranked(GUESSES) if zone != estimate.zone]
    # The answer's confidence is calibrated, so the others share what it leaves.
    scale = (1 - estimate.confidence) / (sum(p for _, p in others) or 1)
    rest = (Guess(zone, min(round(p * scale, 4), answer.probability)) for zone, p in others)
    return [answer, *(guess for guess in rest if guess.probability > 0)]


def current_guesses(presence: Presence) -> list[Guess]:
    return [Guess(AWAY, 1)] if presence.away else guesses(presence.estimate)


def analysis(presence: Presence) -> Analysis:
    ranked, names = current_guesses(presence), presence.estimate.zone_names
    placed = ranked if presence.zone else []
    prediction = Prediction(
        "gsmloc",
        [str(names.index(guess.location)) for guess in placed],
        [guess.probability for guess in placed],
    )
    numbered = {str(index): name for index, name in enumerate(names)}
    return Analysis(ranked, numbered, [prediction], is_unknown=not presence.zone)


def sensors(family: str, presence: Presence) -> Sensors:
    """The device's latest scan. The Android app fails unless both of its types are there."""
    readings: dict[str, dict[str, float]] = {"wifi": {}, "bluetooth": {}}
    scan, gps, zone = presence.scan, None, ""
    if isinstance(scan, Find3Scan):
        readings |= {kind: levels or {} for kind, levels in scan.s.items()}
        gps, zone = scan.gps, scan.zone
    elif scan:
        for channel, level in scan.levels.items():
            kind, colon, sensor = channel.partition(":")
            readings.setdefault(kind if colon else "other", {})[sensor or kind] = round(level, 2)
    whole = {
        kind: {sensor: int(level) if level % 1 == 0 else level for sensor, level in levels.items()}
        for kind, levels in readings.items()
    }
    moment = round(1000 * (presence.estimate.time or presence.last_seen))
    return Sensors(moment, family.lower(), presence.name, whole, gps or Gps(), zone)


def occupant(presence: Presence) -> Occupant:
    return Occupant(
        presence.name,
        datetime.fromtimestamp(presence.last_seen, UTC),
        current_guesses(presence)[0].probability,
        int(presence.last_seen - presence.first_seen) // 60,
        datetime.fromtimestamp(presence.first_seen, UTC),
    )
