"""A served site's dealings with the store."""

import logging
from collections.abc import Iterable
from concurrent.futures import Future

from gsmloc_core import Engine
from gsmloc_core.toolkit import canonical, first_line
from gsmloc_server.live.records import record_of
from gsmloc_server.live.roster import Presence
from gsmloc_server.live.zones import Zones
from gsmloc_server.store import StoredSite

log = logging.getLogger("gsmloc")


class Memory:
    """Collects what has changed, and hands it over a few times a second. Strangers never pass."""

    def __init__(self, stored: StoredSite) -> None:
        self.stored = stored
        self._changed: dict[Presence, None] = {}

    def note(self, presence: Presence) -> None:
        self._changed[presence] = None

    def flush(self) -> None:
        changed, self._changed = self._changed, {}
        for presence in changed:
            if not presence.stranger:
                self.stored.save_presence(record_of(presence))
                if presence.visits:
                    self.stored.record(presence.visits.take())

    def save(self, engine: Engine, devices: Iterable[str]) -> None:
        """What the adapter has learned of the site, and of these devices."""
        state, own = engine.to_state(), set(map(canonical, devices))
        learned = {name: each for name, each in state["devices"].items() if name in own}
        self.stored.save_state(state | {"devices": learned, "zones": Zones.of(engine)})

    def restore(self, engine: Engine) -> dict[str, str]:
        """Returns the zones that were renamed since."""
        if (state := self.stored.state()) is None:
            return {}
        carry_over(state, engine)
        return Zones(*state["zones"]).renamed_in(Zones.of(engine)) if "zones" in state else {}

    def rename(self, names: dict[str, str], *, first: bool) -> None:
        """Every server renames what it has queued, but only one may let names change places."""
        steps = list(names.items())
        if names.keys() & names.values():
            passing = [(old, f" {new}") for old, new in steps]
            steps = [*passing, *((name, name[1:]) for _, name in passing)] if first else []
        for old, new in steps:
            self.stored.rename_zone(old, new)

    def forget(self, device: str) -> Future[None]:
        self._changed = {p: None for p in self._changed if canonical(p.name) != canonical(device)}
        return self.stored.forget(device)


def carry_over(state: dict[str, object], engine: Engine) -> None:
    try:
        engine.restore(state)
    except Exception as error:  # another version's, perhaps; it can be learned again
        log.warning("what the adapter had learned was not taken up: %s", first_line(error))
