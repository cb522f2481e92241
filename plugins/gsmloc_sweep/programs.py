"""How to run each vendor's program with a fixed gain, and what its messages mean."""

from __future__ import annotations

import math
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass

from gsmloc_core import InputError
from gsmloc_sweep.bands import MHZ, Span, Tuner


@dataclass(frozen=True)
class Settings:
    bands: tuple[Span, ...]
    gain: float
    interval: int | None
    receiver: str
    ppm: int

    @property
    def seconds(self) -> int:
        """For one sweep. rtl_power covers about 25 MHz a second, and misbehaves if hurried."""
        return self.interval or math.ceil(sum(high - low for low, high in self.bands) / (20 * MHZ))


@dataclass(frozen=True)
class Program:
    name: str
    arguments: Callable[[Settings], list[str]]
    install: str
    band: str
    gain: float
    tuner: Tuner
    """Assumed unless the program names another."""

    def path(self) -> str | None:
        return shutil.which(self.name)


def _rtl_power(settings: Settings) -> list[str]:
    low, high = _only_band("rtl_power", settings)
    if settings.gain > 50:
        raise InputError("rtl_power takes a gain of 0 to 50 dB; give a lower one")
    # Cropping drops the edges of each hop, where the stick's filter rolls off.
    return [
        *("-f", f"{low:.0f}:{high:.0f}:25k", "-g", f"{settings.gain:g}", "-c", "30%"),
        *("-i", str(settings.seconds)),
        *_if_given("-d", settings.receiver),
        *_if_given("-p", settings.ppm),
        "-",
    ]


def _hackrf_sweep(settings: Settings) -> list[str]:
    if settings.interval or settings.ppm:
        raise InputError("hackrf_sweep has no interval or ppm; use average to slow it down")
    if settings.gain > 102 or settings.gain % 2:
        raise InputError("hackrf_sweep takes an even gain of 0 to 102 dB; give one")
    # Two amplifiers share the gain: the first in steps of 8 dB up to 40, the second of 2.
    first = min(40, 8 * math.ceil(settings.gain / 16), 8 * (settings.gain // 8))
    # 200 kHz bins would centre on the channels' edges. `-n` changed its meaning between releases.
    return [
        *(word for low, high in _hackrf_ranges(settings.bands) for word in ("-f", f"{low}:{high}")),
        *("-w", "40000", "-l", f"{first:g}", "-g", f"{settings.gain - first:g}", "-a", "0"),
        *_if_given("-d", settings.receiver),
    ]


def _soapy_power(settings: Settings) -> list[str]:
    low, high = _only_band("soapy_power", settings)
    return [
        *("-f", f"{low:.0f}:{high:.0f}", "-B", "25k", "-k", "20", "-g", f"{settings.gain:g}"),
        *("-T", str(settings.seconds), "-F", "rtl_power", "-c"),
        *_if_given("-d", settings.receiver),
        *_if_given("-p", settings.ppm),
    ]


PROGRAMS = {
    program.name: program
    for program in (
        Program("rtl_power", _rtl_power, "the package rtl-sdr", "gsm900", 30, "r820t"),
        Program(
            "hackrf_sweep", _hackrf_sweep, "the package hackrf", "gsm900,dcs1800", 44, "hackrf"
        ),
        Program("soapy_power", _soapy_power, "SoapySDR and soapy_power", "gsm900", 30, "any"),
    )
}

_TUNER = re.compile(r"Found .*?(R820T|R828D|E4000|FC0012|FC0013|2580) tuner")

# A lone "PLL not locked!" is not here: an R820T says it at every start.
_FAULTS = {
    r"No supported devices|No matching devices|HackRF not found|No devices found": (
        "no receiver was found; plug it in and see `gsmloc devices`"
    ),
    r"usb_open error -3|fix the device permissions|Access denied": (
        "no permission to use the receiver; install its udev rules and plug it in again"
    ),
    r"usb_claim_interface error|Resource busy": (
        "the receiver is busy; close other SDR programs, or unload the dvb_usb_rtl28xxu driver"
    ),
    r"No supported tuner found": "the stick's tuner is unknown; update the package rtl-sdr",
    r"[Nn]o valid PLL|PLL not locked for": "the tuner failed to tune; give another band",
    r"failed with -4\b|failed=-4\b": "the receiver was unplugged; plug it in and start again",
}


def tuner_in(messages: str) -> Tuner | None:
    """The tuner that librtlsdr announces when it opens a stick."""
    found = _TUNER.search(messages)
    return found[1].lower().replace("2580", "fc2580") if found else None  # type: ignore[return-value]


def fault_in(messages: str) -> str | None:
    """A cause and remedy. After some of these, rtl_power goes on printing plausible rows."""
    return next((text for sign, text in _FAULTS.items() if re.search(sign, messages)), None)


def _only_band(program: str, settings: Settings) -> Span:
    if len(settings.bands) > 1:
        raise InputError(f"{program} sweeps one range at a time; give one band, as in 791-960")
    return settings.bands[0]


def _hackrf_ranges(bands: tuple[Span, ...]) -> list[tuple[int, int]]:
    """It rounds each range up to 20 MHz, and one that ran into the next would repeat hops."""
    ranges: list[tuple[int, int]] = []
    for band in bands:
        low, high = math.floor(band.low / MHZ), math.ceil(band.high / MHZ)
        if ranges and low < ranges[-1][1] + 20:
            low = ranges.pop()[0]
        ranges.append((low, high))
    if len(ranges) > 10:
        raise InputError("hackrf_sweep takes at most 10 ranges; join some")
    return ranges


def _if_given(flag: str, value: str | int) -> list[str]:
    return [flag, str(value)] if value else []
