"""The `sweep` scanner."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from gsmloc_core import Device, InputError, Scan, Scanner, ScanTable, toolkit
from gsmloc_core.toolkit import canonical, text_blocks
from gsmloc_sweep import fftw
from gsmloc_sweep.bands import Tuner, parse_bands
from gsmloc_sweep.live import Receiver
from gsmloc_sweep.programs import PROGRAMS, Settings
from gsmloc_sweep.recording import ReadOptions, Recording
from gsmloc_sweep.rows import parse_row

# The sticks that librtlsdr opens, by vendor.
_RTL_SDR_PRODUCTS = {
    0x0413: (0x6680, 0x6F0F),
    0x0458: (0x707F,),
    0x0BDA: (0x2832, 0x2838),
    0x0CCD: (0xA9, 0xB3, 0xB4, 0xB5, 0xB7, 0xB8, 0xB9, 0xC0, 0xC6, 0xD3, 0xD7, 0xE0),
    0x1554: (0x5020,),
    0x15F4: (0x0131, 0x0133),
    0x185B: (0x0620, 0x0650, 0x0680),
    0x1B80: (0xD393, 0xD394, 0xD395, 0xD397, 0xD398, 0xD39D, 0xD3A4, 0xD3A8, 0xD3AF, 0xD3B0),
    0x1D19: (0x1101, 0x1102, 0x1103, 0x1104),
    0x1F4D: (0xA803, 0xB803, 0xC803, 0xD286, 0xD803),
}
USB_RECEIVERS = {
    **{
        (vendor, product): ("RTL-SDR", "rtl_power")
        for vendor, products in _RTL_SDR_PRODUCTS.items()
        for product in products
    },
    (0x1D50, 0x6089): ("HackRF One", "hackrf_sweep?average=50"),
    (0x1D50, 0x604B): ("HackRF Jawbreaker", "hackrf_sweep?average=50"),
    (0x1D50, 0xCC15): ("rad1o", "hackrf_sweep?average=50"),
}


class SweepScanner(Scanner):
    """The target is a program's name, a file or `-`. docs/sweep.md describes the options."""

    unit = "dB"

    def __init__(
        self,
        target: str = "",
        *,
        band: str = "",
        average: Annotated[int, Meta(ge=1, le=1_000)] = 1,
        width: Annotated[int, Meta(ge=10, le=100_000)] = 200,
        tuner: Tuner | None = None,
        timezone: str | None = None,
        date_order: Literal["dmy", "mdy", "ymd"] | None = None,
        gain: Annotated[float, Meta(ge=0, le=200)] | None = None,
        interval: Annotated[int, Meta(ge=1, le=3_600)] | None = None,
        receiver: str = "",
        ppm: int = 0,
        timeout: Annotated[float, Meta(gt=0, le=86_400)] | None = None,
    ) -> None:
        super().__init__(target)
        program = PROGRAMS.get(canonical(target))
        spelled = band or (program.band if program else "")
        bands = parse_bands(spelled) if spelled else ()
        self.live = bool(program) or target == "-"
        self.timeout = timeout
        self._receiver = None
        if program:
            gain = program.gain if gain is None else gain
            settings = Settings(bands, gain, interval, receiver, ppm)
            self._receiver = Receiver(program, settings, tuner)
            tuner = "any"  # The receiver checks it, and knows which it has.
            timezone, date_order = "UTC", None
        elif gain is not None or interval or receiver or ppm or timeout:
            raise InputError(
                "gain, interval, receiver, ppm and timeout are for a live receiver; "
                f"leave them out, or name one of {', '.join(PROGRAMS)} in place of {target!r}"
            )
        self._options = ReadOptions(
            target, bands, width * 1000, average, tuner, timezone, date_order, live=bool(program)
        )

    def open(self) -> None:
        path = Path(self.target)
        if self._receiver:
            self._receiver.start()
        elif self.target != "-" and (path.is_dir() or not path.exists()):
            raise InputError(
                f"sweep: no file {self.target!r}; name a file, - or one of {', '.join(PROGRAMS)}"
            )

    def close(self) -> None:
        if self._receiver:
            self._receiver.stop()

    def scans(self) -> Iterator[Scan]:
        return (scan for table in self.blocks() for scan in table)

    def blocks(self) -> Iterator[ScanTable]:
        if self._receiver:
            return Recording(self._options).tables(self._receiver.blocks(self.timeout))
        return Recording(self._options).tables(text_blocks(self.target, errors="replace"))

    @classmethod
    def claims(cls, path: Path) -> bool:
        try:
            start = next(text_blocks(path, errors="replace"), "")
        except InputError:
            return False
        return any(fftw.START in line or parse_row(line) for line in start.split("\n", 50)[:50])

    @classmethod
    def devices(cls) -> Iterable[Device]:
        seen: Counter[str] = Counter()
        for each in toolkit.usb_devices({vendor for vendor, _ in USB_RECEIVERS}):
            if known := USB_RECEIVERS.get((each.vendor, each.product)):
                name, target = known
                program = PROGRAMS[target.partition("?")[0]]
                if program.name == "rtl_power" and seen[target]:
                    target += f"?receiver={seen[target]}"
                seen[known[1]] += 1
                note = "" if program.path() else f"install {program.install} first"
                yield Device(f"{name} ({each.ids})", f"sweep:{target}", note)
