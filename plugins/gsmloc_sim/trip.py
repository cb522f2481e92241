"""What can be asked of one simulated recording."""

from dataclasses import dataclass

from gsmloc_core import InputError
from gsmloc_sim.network import MAX_RETUNINGS

_RANGES = {
    "count": (1, 1e12),
    "day": (0, 36_500),
    "hour": (0, 24),
    "period": (0.01, 600),
    "offset": (-60, 60),
    "retunings": (0, MAX_RETUNINGS),
    "retune_after": (0, 1e12),
    "seed": (0, 2**63),
}


@dataclass(kw_only=True)
class Trip:
    """One recording. The same trip always gives the same scans."""

    count: int | None = 2_000
    """None never ends."""
    zone: str = ""
    """Stay in this zone instead of walking through the site."""
    day: int = 0
    hour: float = 10.0
    period: float = 0.3
    device: str = "sim"
    offset: float = 0.0
    """How many dB too high this receiver reads."""
    retunings: int = 0
    """How many cells change their channels, after `retune_after` scans."""
    retune_after: int = 0
    seed: int = 0

    def __post_init__(self) -> None:
        for name, (low, high) in _RANGES.items():
            value = getattr(self, name)
            if value is not None and not low <= value <= high:
                option = name.replace("_", "-")
                raise InputError(f"sim: {option} is {value}; give {low:g} to {high:,.0f}")
