"""What a modem reports, and how that becomes named channels."""

from collections.abc import Iterable
from typing import NamedTuple

from gsmloc_core.toolkit import PCS1900, gsm_channel, lte_channel, nr_channel

WEAKEST_DBM, STRONGEST_DBM = -157, -11
# Countries of the Americas whose upper band is 1800 MHz: French Antilles, the former Netherlands
# Antilles, Aruba, Cuba, Costa Rica, Brazil, Venezuela, French Guiana, Suriname, the Falklands.
_AMERICAN_DCS = {"340", "362", "363", "368", "712", "724", "734", "742", "746", "750"}


class Carrier(NamedTuple):
    """One level in dBm. With a `pci` it is an LTE cell, and `arfcn` is its EARFCN."""

    arfcn: int
    level: float
    mcc: str = ""
    pci: int | None = None
    pcs: bool | None = None
    """Whether this ARFCN, if it is one of 512-810, is at 1900 MHz; None unless the reply tells."""
    nr: bool = False
    """Whether the cell with this `pci` is 5G."""


def dbm(level: int) -> int:
    """A level that is either dBm or RxLev. RxLev 0 and 99 measure nothing, and stay implausible."""
    return level - 110 if 0 < level < 99 else level


def whole_dbm(level: float) -> float:
    """A level that is either dBm or tenths of one. No real level could be both."""
    return level / 10 if level < -400 else level


class ChannelNames:
    """Names carriers. ARFCNs 512-810 are DCS or PCS by `pcs`, the replies or else the country."""

    def __init__(self, pcs: bool | None = None) -> None:
        self.pcs = pcs
        self._inferred_pcs: bool | None = None

    def levels(self, carriers: Iterable[Carrier]) -> dict[str, float]:
        """Each channel's strongest reading, without placeholders and damaged numbers."""
        heard = [carrier for carrier in carriers if WEAKEST_DBM <= carrier.level <= STRONGEST_DBM]
        self._infer_band([carrier for carrier in heard if carrier.pci is None])
        levels: dict[str, float] = {}
        for carrier in heard:
            if name := self._name(carrier):
                levels[name] = max(float(carrier.level), levels.get(name, WEAKEST_DBM))
        return levels

    def _infer_band(self, gsm: list[Carrier]) -> None:
        # Quectel's manual shows "DCS" beside GSM 900 channels, where it can mean nothing.
        if stated := [c.pcs for c in gsm if c.pcs is not None and c.arfcn in PCS1900]:
            self._inferred_pcs = stated[0]
        elif self._inferred_pcs is None:
            countries = [c.mcc for c in gsm if len(c.mcc) == 3 and "200" <= c.mcc <= "799"]
            if country := max(countries, key=countries.count, default=""):
                self._inferred_pcs = country[0] in "37" and country not in _AMERICAN_DCS

    def _name(self, carrier: Carrier) -> str | None:
        if carrier.pci is not None:
            return (nr_channel if carrier.nr else lte_channel)(carrier.arfcn, carrier.pci)
        pcs = self._inferred_pcs if self.pcs is None else self.pcs
        return gsm_channel(carrier.arfcn, pcs=bool(pcs))
