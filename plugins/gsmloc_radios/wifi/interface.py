"""What each system's Wi-Fi supplies."""

from collections.abc import Callable
from typing import NamedTuple


class AccessPoint(NamedTuple):
    bssid: str
    level: float
    """In dBm, if the driver keeps the rules."""
    age: float = 0
    """Seconds since it was heard. Where a system cannot say, it lists only what is new."""


class Interface(NamedTuple):
    name: str
    """What follows `wifi:`."""
    description: str
    scan: Callable[[], list[AccessPoint]]
    """Starts a scan and waits for its end."""
    note: str = ""
