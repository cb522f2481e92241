"""GSM band plans, and the names of cellular channels that all scanners share.

Any other name, such as `wifi:BSSID` or `rf:KHZ`, is a channel too.
"""

from dataclasses import dataclass

from gsmloc_core.basics.errors import InputError
from gsmloc_core.basics.names import canonical

CHANNEL_WIDTH_HZ = 200_000


@dataclass(frozen=True)
class Band:
    """A downlink band: runs of ARFCNs, each with the frequency of its first."""

    name: str
    runs: tuple[tuple[range, int], ...]

    @property
    def arfcns(self) -> tuple[int, ...]:
        return tuple(arfcn for run, _ in self.runs for arfcn in run)

    @property
    def channels(self) -> tuple[str, ...]:
        return tuple(f"{self.name}:{arfcn}" for arfcn in self.arfcns)

    def __contains__(self, arfcn: int) -> bool:
        return any(arfcn in run for run, _ in self.runs)

    def frequency(self, arfcn: int) -> int:
        """The centre of a channel, in Hz."""
        for run, first_hz in self.runs:
            if arfcn in run:
                return first_hz + (arfcn - run.start) * CHANNEL_WIDTH_HZ
        spans = " and ".join(f"{run.start}-{run[-1]}" for run, _ in self.runs)
        raise InputError(f"{self.name} has no ARFCN {arfcn}; it has {spans}")

    def arfcn(self, hz: float) -> int | None:
        """The channel that covers a frequency, or None outside the band."""
        for run, first_hz in self.runs:
            index = round((hz - first_hz) / CHANNEL_WIDTH_HZ)
            if 0 <= index < len(run):
                return run[index]
        return None


GSM900 = Band("gsm900", ((range(125), 935_000_000), (range(975, 1024), 925_200_000)))
DCS1800 = Band("dcs1800", ((range(512, 886), 1_805_200_000),))
GSM850 = Band("gsm850", ((range(128, 252), 869_200_000),))
PCS1900 = Band("pcs1900", ((range(512, 811), 1_930_200_000),))
BANDS = {band.name: band for band in (GSM900, DCS1800, GSM850, PCS1900)}

FULL_BAND = GSM900.channels + DCS1800.channels
"""The 548 channels of the 2015 paper."""


def gsm_channel(arfcn: int, *, pcs: bool = False) -> str | None:
    """The name of an ARFCN, or None outside the plans. 512-810 are DCS unless `pcs` is set."""
    for band in (GSM900, GSM850, PCS1900 if pcs else DCS1800):
        if arfcn in band:
            return f"{band.name}:{arfcn}"
    return None


def umts_channel(uarfcn: int, code: int) -> str | None:
    """`umts:UARFCN:CODE`, by primary scrambling code; None if either is out of range."""
    return f"umts:{uarfcn}:{code}" if 0 <= uarfcn <= 16_383 and 0 <= code <= 511 else None


def lte_channel(earfcn: int, pci: int) -> str | None:
    """`lte:EARFCN:PCI`; None if either is out of range, as placeholders for "unknown" are."""
    return f"lte:{earfcn}:{pci}" if 0 <= earfcn <= 262_143 and 0 <= pci <= 503 else None


def nr_channel(arfcn: int, pci: int) -> str | None:
    """`nr:ARFCN:PCI`, a 5G cell; None if either is out of range."""
    return f"nr:{arfcn}:{pci}" if 0 <= arfcn <= 3_279_165 and 0 <= pci <= 1007 else None


def channel_at(hz: float) -> str | None:
    """The GSM channel that covers a frequency, or None outside the GSM bands."""
    for band in BANDS.values():
        if (arfcn := band.arfcn(hz)) is not None:
            return f"{band.name}:{arfcn}"
    return None


def frequency_of(channel: str) -> int | None:
    """The centre in Hz of a GSM or `rf:KHZ` channel; None for any other name."""
    prefix, _, number = canonical(channel).partition(":")
    if not number.isdecimal():
        return None
    if prefix == "rf":
        return int(number) * 1000
    band = BANDS.get(prefix)
    return band.frequency(int(number)) if band and int(number) in band else None
