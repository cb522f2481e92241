"""Home Assistant's sensor for each device, as MQTT discovery describes it."""

import hashlib
import re
from contextlib import suppress

import msgspec

from gsmloc_core.toolkit import canonical


class _Config(msgspec.Struct):
    state_topic: str


class Sensors:
    """One site's. A device that roams keeps its sensor, which is pointed at each site in turn.

    The broker's retained configurations say which sensor that is, so it outlasts a restart.
    """

    def __init__(self, discovery: str, base: str, site: str) -> None:
        self.topics = f"{discovery}/sensor/+/config"
        self._discovery, self._base, self._site = discovery, base, site
        self._known: dict[str, dict[str, str]] = {}
        """By a device's slug and a sensor's id, the topic that the sensor reads."""
        self._origins: dict[str, str] = {}
        self._claimed: dict[str, str] = {}

    def state_topic(self, device: str) -> str:
        return f"{self._base}/{slug(device)}/state"

    def note(self, topic: str, payload: bytes) -> None:
        """Take in a message on one of `topics`."""
        if match := re.fullmatch(r"gsmloc_[^_]+_(.+)", topic.split("/")[-2]):
            sensors = self._known.setdefault(match[1], {})
            sensors.pop(match[0], None)
            with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
                reads = msgspec.json.decode(payload, type=_Config).state_topic
                if reads.rsplit("/", 3)[0] == self._base.rpartition("/")[0]:
                    sensors[match[0]] = reads
            if not sensors:
                del self._known[match[1]]

    def arrive(self, device: str, origin: str) -> None:
        self._origins[slug(device)] = origin
        self._claimed.pop(slug(device), None)

    def is_elsewhere(self, device: str) -> bool:
        """Whether its sensor shows another site."""
        reads = self._known.get(slug(device), {}).get(self._identifier(device))
        return reads not in (None, self.state_topic(device))

    def claim(self, device: str, expiry: int) -> tuple[str, bytes]:
        """The topic and the message that make its sensor show this site."""
        identifier, topic = self._identifier(device), self.state_topic(device)
        self._known.setdefault(slug(device), {})[identifier] = topic
        self._claimed[slug(device)] = identifier
        config = {
            "name": "Room",
            "unique_id": identifier,
            "state_topic": topic,
            "value_template": "{{ value_json.zone or value_json.status }}",
            "json_attributes_topic": topic,
            "availability_topic": f"{self._base}/status",
            "expire_after": expiry,
            "device": {"identifiers": [identifier], "name": device},
            "origin": {"name": "gsmloc"},
        }
        return self._config_topic(identifier), msgspec.json.encode(config)

    def release(self, device: str) -> list[str]:
        """The topics to empty, so that no sensor shows it at this site."""
        own = [] if self.is_elsewhere(device) else [self._identifier(device)]
        self._origins.pop(slug(device), None)
        self._claimed.pop(slug(device), None)
        return [self._config_topic(each) for each in {*own, *self._showing(device)}]

    def _showing(self, device: str) -> list[str]:
        known = self._known.get(slug(device), {})
        return sorted(each for each in known if known[each] == self.state_topic(device))

    def _identifier(self, device: str) -> str:
        if claimed := self._claimed.get(slug(device)):
            return claimed
        origin = self._origins.get(slug(device))
        first = f"gsmloc_{slug(origin or self._site).replace('_', '-')}_{slug(device)}"
        known = self._known.get(slug(device), {})
        candidates = sorted(known) if origin else self._showing(device)
        return first if first in candidates or not candidates else candidates[0]

    def _config_topic(self, identifier: str) -> str:
        return f"{self._discovery}/sensor/{identifier}/config"


def slug(name: str) -> str:
    """A name as one topic level. One that has to change gets a digest, which keeps it distinct."""
    folded = canonical(name)
    plain = re.sub(r"[^a-z0-9_-]+", "-", folded)[:64]
    if plain == folded:
        return plain
    return f"{plain}-{hashlib.sha256(folded.encode()).hexdigest()[:8]}".lstrip("-")
