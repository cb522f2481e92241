"""Simulated output of the three programs, laid out as each of them does it."""

import math

from gsmloc_core import Registry, ScanTable, open_scanner

REGISTRY = Registry()
NOISE = -60.0


def carriers(levels):
    """A spectrum of flat 200 kHz carriers, given by their centres in Hz, over a noise floor."""
    return lambda hz: next((db for at, db in levels.items() if abs(hz - at) <= 100e3), NOISE)


QUIET = carriers({})


def rtl_power(air=QUIET, low=925e6, high=960e6, time="12:00:00", crop=0.3, size=128):
    hops = math.ceil((high - low) / (1 - crop) / 2.8e6)
    seen = int((high - low) / hops)
    step, cut = int(seen / (1 - crop)) / size, int(size * crop / 2)
    half = int(step * int(size * (1 - crop)) / 2)
    rows = []
    for centre in range(int(low) + seen // 2, int(high), seen)[:hops]:
        values = [air(centre + (i - size / 2) * step) for i in range(cut, size - cut)]
        head = f"2026-01-10, {time}, {centre - half}, {centre + half}, {step:.2f}, 832"
        rows.append(_row(head, [*values, values[-1]]))
    return rows


def hackrf_sweep(air=QUIET, low=925e6, high=960e6, second=0, size=500):
    step, rows = 20e6 / size, []
    for base in range(int(low), int(high), 20_000_000):
        for start in (base + mhz * 1_000_000 for mhz in (0, 10, 5, 15)):
            time = f"12:00:{second:02}.{len(rows) * 1000:06}"
            head = f"2026-01-10, {time}, {start}, {start + 5_000_000}, {step:.2f}, {size}"
            rows.append(_row(head, [air(start + (i + 0.5) * step) for i in range(size // 4)]))
    return rows


def soapy_power(air=QUIET, low=925e6, high=960e6, second=0, step=25e3, size=80):
    rows = []
    for start in map(float, range(int(low), int(high), int(step * size))):
        time = f"12:00:{second + len(rows) // 10:02}"
        head = f"2026-01-10, {time}, {start}, {start + size * step}, {step}, 4096"
        rows.append(", ".join([head, *(str(air(start + i * step)) for i in range(size))]) + "\n")
    return rows


def read(source, **options):
    with open_scanner(source, REGISTRY, **options) as scanner:
        return ScanTable.concat(scanner.blocks())


def _row(head, values):
    return ", ".join([head, *(f"{value:.2f}" for value in values)]) + "\n"
