"""A trained model: all that tracking and refitting need, and nothing of who was where when."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gsmloc_core.basics.arrays import Flags, Floats, Ints, above_floor, floor_of
from gsmloc_core.basics.errors import InputError
from gsmloc_core.basics.names import matcher
from gsmloc_core.data.scans import ScanTable
from gsmloc_core.model.pipeline import Pipeline
from gsmloc_core.plugin.calibration import Calibration
from gsmloc_core.plugin.contracts import Unit
from gsmloc_core.plugin.recipe import Recipe

RANGE_MARGIN = 15.0
TRACE_SHARE = 0.125


@dataclass(frozen=True, eq=False)
class Spectra:
    """The survey's levels by zone (rows) and channel (columns). Not heard counts as the floor.

    The fields' names are part of the model's format. A new one needs a default for older models.
    """

    channels: tuple[str, ...]
    floor: float
    ceiling: float
    counts: Ints
    mean: Floats
    spread: Floats
    heard: Floats
    """The share of the zone's scans that heard the channel."""

    @classmethod
    def of(cls, channels: tuple[str, ...], levels: Floats, labels: Ints) -> Spectra:
        floor = floor_of(levels)
        counts = np.bincount(labels[labels >= 0])
        mean, spread, heard = np.zeros((3, len(counts), len(channels)), dtype=np.float32)
        for zone in range(len(counts)):
            raised = above_floor(levels[labels == zone], floor)
            mean[zone] = raised.mean(axis=0, dtype=np.float64) + floor
            spread[zone] = raised.std(axis=0, dtype=np.float64)
            heard[zone] = (raised > 0).mean(axis=0)
        return cls(channels, floor, float(np.nanmax(levels)), counts, mean, spread, heard)

    @cached_property
    def usually_heard(self) -> float:
        """Channels in a scan."""
        return float(self.counts @ self.heard.sum(axis=1) / self.counts.sum())

    @cached_property
    def usual_level(self) -> float:
        raised = self.counts @ (self.mean - self.floor).sum(axis=1) / self.counts.sum()
        return self.floor + float(raised) / self.usually_heard


@dataclass(frozen=True)
class Provenance:
    """How a model came to be."""

    recipe: Recipe
    masked: tuple[str, ...] = ()
    """Channels left out on request. Later retraining leaves them out too."""
    declared: str = ""
    """What site.yaml asked for at the time, so that a later edit is noticed."""
    inputs: str = ""
    """A digest of the surveys and the channels that site.yaml ignores."""
    held_out_by: str = ""
    summary: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()
    """The names and patterns of the channels that site.yaml ignored."""

    def unwanted(self) -> Callable[[str], bool]:
        """A test for the channels that were left out on purpose, and so are not new."""
        return matcher((*self.ignored, *self.masked))


@dataclass(frozen=True, eq=False)
class Model:
    channels: tuple[str, ...]
    zones: tuple[str, ...]
    """The classes, in the order of the classifier's columns."""
    pipeline: Pipeline
    calibration: Calibration
    spectra: Spectra
    provenance: Provenance
    unit: Unit | None = None
    range_margin: float = RANGE_MARGIN
    """A scan wholly this many dB outside the survey's levels is from another kind of receiver."""
    trace_share: float = TRACE_SHARE
    """This share of the channels that a scan usually hears is a mere trace of the site."""

    def probabilities(self, scans: ScanTable) -> Floats:
        """A row a scan and a column a class. The row of an unknown scan is NaN."""
        levels = scans.aligned(self.channels)
        probabilities, familiar = self.pipeline.judge(levels)
        strongest, too_strong = np.fmax.reduce(levels, 1), self.spectra.ceiling + self.range_margin
        known = strongest > self.spectra.floor - self.range_margin  # false if nothing was heard
        if np.count_nonzero(strongest >= too_strong):
            known &= np.fmin.reduce(levels, 1) < too_strong
        if familiar is not None:
            known &= familiar
        if np.count_nonzero(known) < len(known):
            return np.where(known[:, None], probabilities, np.nan)
        return probabilities

    def elsewhere(self, scans: ScanTable) -> Flags | None:
        """Which scans hear a weak trace of the site, among many stronger foreign transmitters."""
        spectra = self.spectra
        if scans.channels is spectra.channels or self.trace_share * spectra.usually_heard < 0.5:
            return None
        levels, trace = (
            scans.aligned(spectra.channels),
            max(self.trace_share * spectra.usually_heard, 1),
        )
        strongest = np.fmax.reduce(levels, 1)
        faint: Flags = strongest < spectra.usual_level
        if not np.count_nonzero(faint):
            return None
        unwanted = self.provenance.unwanted()
        for row in np.flatnonzero(faint).tolist():
            own = np.count_nonzero(np.isfinite(levels[row]))
            stronger = np.flatnonzero(scans.levels[row] > strongest[row]) if own <= trace else ()
            faint[row] = sum(not unwanted(scans.channels[at]) for at in stronger) > 3 * own
        return faint

    def mismatch(self, scans: ScanTable) -> str | None:
        """Why these scans cannot be from the survey's kind of receiver, if that is so."""
        if not (heard := scans.heard_channels()):
            return None
        levels = scans.aligned(self.channels)
        if np.isnan(levels).all():
            return (
                f"the scans (channels such as {heard[0]}) share no "
                f"channel with the survey (such as {self.channels[0]})"
            )
        low, high = float(np.nanmin(levels)), float(np.nanmax(levels))
        floor, ceiling = self.spectra.floor, self.spectra.ceiling
        if high <= floor - self.range_margin or low >= ceiling + self.range_margin:
            return (
                f"the scans' levels ({low:g} to {high:g}) are on another scale than "
                f"the survey's ({floor + 1:g} to {ceiling:g}), as relative dB are to dBm"
            )
        return None

    def check_unit(self, unit: Unit | None) -> None:
        """Refuse a receiver whose levels cannot be compared with the survey's."""
        if unit and self.unit and unit != self.unit:
            raise InputError(unit_clash(unit, self.unit))

    @property
    def can_refit(self) -> bool:
        return not self.pipeline.fixed_stages

    def refit(self, channels: Sequence[str], levels: Floats, labels: Ints) -> Model:
        """A model over just `channels` that has also learned these scans. This one is untouched.

        Leave a channel out to mask it; add one to learn it. `levels` has those columns.
        """
        known = {name: column for column, name in enumerate(self.channels)}
        columns = np.array([known.get(name, -1) for name in channels], dtype=np.intp)
        pipeline = self.pipeline.refit(columns, levels, labels)
        return replace(self, channels=tuple(channels), pipeline=pipeline)

    def without(self, masked: Collection[str]) -> Model:
        """This model with some channels masked, if it can refit."""
        kept = [name for name in self.channels if name not in masked]
        if not self.can_refit or len(kept) in (0, len(self.channels)):
            return self
        return self.refit(kept, np.empty((0, len(kept))), np.empty(0, dtype=np.intp))


def unit_clash(new: Unit, surveyed: Unit) -> str:
    words = {"dBm": "dBm", "dB": "relative dB"}
    return (
        f"this receiver measures in {words[new]} but the site was surveyed in {words[surveyed]}; "
        "use the survey's kind of receiver, or survey a new site with this one"
    )
