"""What a modem reports, and how that becomes named channels."""

from collections.abc import Iterable
from typing import NamedTuple

from gsmloc_core import gsm_channel
from gsmloc_core.basics.channels import lte_channel

_PLAUSIBLE_DBM = (-156, -11)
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
    """Whether ARFCNs 512-810 are at 1900 MHz, if the reply itself tells."""


def dbm(level: int) -> int:
    """A level that is either dBm or RxLev. RxLev 0 and 99 measure nothing, and stay implausible."""
    return level - 110 if 0 < level < 99 else level


class ChannelNames:
    """Names carriers. Whether 512-810 are DCS or PCS is settled once, by the first evidence."""

    def __init__(self, pcs: bool | None = None) -> None:
        self.pcs = pcs

    def levels(self, carriers: Iterable[Carrier]) -> dict[str, float]:
        """Each channel's strongest reading, without placeholders and damaged numbers."""
        low, high = _PLAUSIBLE_DBM
        heard = [carrier for carrier in carriers if low <= carrier.level <= high]
        if self.pcs is None:
            self.pcs = _is_pcs([carrier for carrier in heard if carrier.pci is None])
        levels: dict[str, float] = {}
        for carrier in heard:
            if name := self._name(carrier):
                levels[name] = max(float(carrier.level), levels.get(name, low))
        return levels

    def _name(self, carrier: Carrier) -> str | None:
        if carrier.pci is None:
            return gsm_channel(carrier.arfcn, pcs=bool(self.pcs))
        return lte_channel(carrier.arfcn, carrier.pci)


def _is_pcs(carriers: list[Carrier]) -> bool | None:
    if told := [carrier.pcs for carrier in carriers if carrier.pcs is not None]:
        return told[0]
    countries = [c.mcc for c in carriers if len(c.mcc) == 3 and "200" <= c.mcc <= "799"]
    if not countries:
        return None
    country = max(countries, key=countries.count)
    return country[0] in "37" and country not in _AMERICAN_DCS
