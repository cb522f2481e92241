"""The contract of the engine's one loop back: from a device's scans to a corrected model."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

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


class Watcher(ABC):
    """One device's adaptation. Keep its memory capped."""

    due: int
    """How many more scans it takes before `review`. The engine counts it down."""

    @abstractmethod
    def observe(self, observed: Observed) -> None:
        """Take note of at most `due` scans. How they are cut into blocks must not matter."""

    @abstractmethod
    def review(self) -> Model | None:
        """Set `due` anew, and return the model for the device's next scans if it changes.

        Tell the user what changed through the `gsmloc` logger.
        """

    def resume(self) -> None:  # noqa: B027
        """Called before a device's first scan, and the first after a long gap. May set `due`."""

    def drift(self) -> Drift:
        return Drift()


class Adapter(ABC):
    """One instance serves all devices. Its constructor's keyword arguments are its options."""

    @abstractmethod
    def watch(self, model: Model, device: str) -> Watcher:
        """Start watching a device. `model` is the site's, shared by all: never change it."""
