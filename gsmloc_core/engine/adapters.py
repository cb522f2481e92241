"""The contract of the engine's one loop back: from a device's scans to a corrected model."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from gsmloc_core.basics.arrays import Floats, Ints
from gsmloc_core.data.scans import ScanTable
from gsmloc_core.model.model import Model


@dataclass(frozen=True, slots=True)
class Observed:
    """A block of one device's scans, and what the engine made of them. Copy what you keep."""

    scans: ScanTable
    """As they came, with channels that the model does not know."""
    elapsed: Floats
    """Seconds since the scan before; infinite at a fresh start."""
    probabilities: Floats
    """The classifier's, a column a class; NaN for an unknown scan."""
    beliefs: Floats
    """The tracker's, a column a zone, classes first. Without a tracker, the probabilities."""
    answers: Ints
    """Zone numbers; -1 for unknown."""


@dataclass(frozen=True)
class Drift:
    """How the air differs from the survey, as one device hears it."""

    changed: tuple[str, ...] = ()
    """Channels that are dead, shifted or retuned."""
    new: tuple[str, ...] = ()
    """Transmitters that the survey did not hear."""
    unsurveyed: bool = False
    """Whether it has long been somewhere that fits no surveyed zone."""


class Watcher(ABC):
    """One device's adaptation. Keep its memory capped."""

    due: int
    """How many more scans it takes before `review`. The engine counts it down."""

    def correct(self, scans: ScanTable) -> ScanTable:
        """The next scans as the classifier should get them, each judged by earlier ones only.

        It may return just the first few, and the rest are offered again. It may also set `due`.
        """
        return scans

    @abstractmethod
    def observe(self, observed: Observed) -> None:
        """Take note of at most `due` scans. How they are cut into blocks must not matter."""

    @abstractmethod
    def review(self) -> Model | None:
        """Set `due` anew, and return the model for the device's next scans if it changes.

        Tell the user what changed through the `gsmloc` logger.
        """

    def resume(self) -> Model | None:
        """Called before a device's first scan, and the first after a gap. May act as `review`."""
        return None

    def drift(self) -> Drift:
        return Drift()

    def gain(self) -> float | None:
        """The dB by which the device's levels lie above the survey's, if it is estimated."""
        return None

    def to_state(self) -> dict[str, Any]:
        """What is worth keeping over a restart, as JSON values."""
        return {}

    def restore(self, state: dict[str, Any]) -> None:  # noqa: B027
        """Take up such a state, before the first scan. The model may have been retrained since."""


class Adapter(ABC):
    """One instance serves all devices. Its constructor's keyword arguments are its options."""

    @abstractmethod
    def watch(self, model: Model, device: str) -> Watcher:
        """Start watching a device. `model` is the site's, shared by all: never change it."""

    def forget(self, device: str) -> None:  # noqa: B027
        """Drop whatever this device has taught the others."""

    def to_state(self) -> dict[str, Any]:
        """What the site's devices have learned together, as JSON values."""
        return {}

    def restore(self, model: Model, state: dict[str, Any]) -> None:  # noqa: B027
        """Take up such a state, before any device is watched."""
