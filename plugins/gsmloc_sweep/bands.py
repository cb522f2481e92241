"""Frequency ranges as users type them, and the ones that each tuner can reach."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

from gsmloc_core import InputError
from gsmloc_core.toolkit import BANDS, CHANNEL_WIDTH_HZ, canonical

MHZ = 1_000_000

_NUMBER = r"([0-9]{1,11}(?:\.[0-9]+)?) *([kmg]?)(?:hz)?"
_RANGE = re.compile(rf"{_NUMBER} *[-:] *{_NUMBER}")
_HERTZ = {"k": 1_000, "m": MHZ, "g": 1_000 * MHZ, "": MHZ}


class Span(NamedTuple):
    """A range in Hz."""

    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.low / MHZ:g}-{self.high / MHZ:g}"


Tuner = Literal["r820t", "r828d", "e4000", "fc0012", "fc0013", "fc2580", "hackrf", "any"]

REACH_MHZ: dict[Tuner, tuple[tuple[float, float], ...]] = {
    "r820t": ((24, 1766),),
    "r828d": ((24, 1766),),
    "e4000": ((52, 1100), (1250, 2200)),
    "fc0012": ((22, 948.6),),
    # Rated to 1100 MHz, but reported to fail where the FC0012 does.
    "fc0013": ((22, 948.6),),
    "fc2580": ((146, 308), (438, 924)),
    "hackrf": ((0, 7250),),
}


def parse_bands(text: str) -> tuple[Span, ...]:
    """From `gsm900,791-821`. Ranges come in order, with those that touch joined."""
    spans: list[Span] = []
    for span in sorted(_parse_band(part) for part in canonical(text).split(",")):
        if spans and span.low <= spans[-1].high:
            spans[-1] = Span(spans[-1].low, max(spans[-1].high, span.high))
        else:
            spans.append(span)
    return tuple(spans)


def out_of_reach(spans: Iterable[Span], tuner: Tuner) -> str | None:
    """Why the tuner cannot sweep these ranges, if it cannot."""
    if tuner == "any":
        return None
    reach = [Span(low * MHZ, high * MHZ) for low, high in REACH_MHZ[tuner]]
    for span in spans:
        if not any(each.low <= span.low and span.high <= each.high for each in reach):
            limits = " and ".join(map(str, reach))
            return f"the {tuner.upper()} tuner reaches {limits} MHz, not {span} MHz"
    return None


def _parse_band(text: str) -> Span:
    if band := BANDS.get(text.replace(" ", "")):
        centres = [band.frequency(arfcn) for arfcn in band.arfcns]
        return Span(min(centres) - CHANNEL_WIDTH_HZ, max(centres) + CHANNEL_WIDTH_HZ)
    if found := _RANGE.fullmatch(text.strip()):
        low, low_unit, high, high_unit = found.groups()
        span = Span(float(low) * _HERTZ[low_unit or high_unit], float(high) * _HERTZ[high_unit])
        if span.low < span.high <= 100_000 * MHZ:
            return span
    raise InputError(
        f"{text.strip()!r} is not a band; give {', '.join(BANDS)} or a range in MHz, as in 791-821"
    )
