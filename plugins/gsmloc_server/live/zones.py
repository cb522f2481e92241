"""Tells a zone that was renamed from one that is new."""

import hashlib
from typing import NamedTuple

from gsmloc_core import Engine


class Zones(NamedTuple):
    """An engine's, of which the first `surveyed` are in its model's order."""

    levels: str
    """A digest of the survey, which renaming leaves as it is."""
    surveyed: int
    names: tuple[str, ...]

    @classmethod
    def of(cls, engine: Engine) -> "Zones":
        levels = hashlib.sha256(engine.model.spectra.mean.tobytes()).hexdigest()[:16]
        return cls(levels, len(engine.model.calibration.zones), engine.graph.names)

    def renamed_in(self, later: "Zones") -> dict[str, str]:
        """The new name for each that has one."""
        if self[:2] != later[:2]:
            return {}
        pairs = list(zip(self.names[: self.surveyed], later.names, strict=False))
        gone = set(self.names[self.surveyed :]) - set(later.names)
        new = set(later.names[self.surveyed :]) - set(self.names)
        if len(gone) == len(new) == 1:
            pairs.append((gone.pop(), new.pop()))
        return {old: name for old, name in pairs if old != name}
