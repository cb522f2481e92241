"""The latest scan as a bar chart for the terminal."""

import numpy as np
from rich.text import Text

from gsmloc_core.basics.channels import frequency_of
from gsmloc_core.basics.names import natural_key
from gsmloc_core.data.scans import ScanTable

BLOCKS = " ▁▂▃▄▅▆▇█"
HEIGHT = 8


def draw_spectrum(scans: ScanTable, width: int) -> Text:
    """Channels in order of frequency. Where they outnumber the columns, the strongest shows."""
    channels = sorted(scans.channels, key=lambda name: (frequency_of(name) or 0, natural_key(name)))
    levels = scans[-1:].aligned(tuple(channels))[0]
    if np.isnan(levels).all():
        return Text("nothing heard")
    room = max(width - 8, 8)
    edges = np.unique(np.linspace(0, len(levels), room, endpoint=False).astype(int))
    columns = np.repeat(np.fmax.reduceat(levels, edges), min(4, room // len(edges)))
    low, high = 10 * (np.nanmin(levels) // 10) - 5, 10 * (np.nanmax(levels) // 10) + 10
    eighths = np.nan_to_num((columns - low) / (high - low) * HEIGHT * 8).astype(int)
    text = Text(no_wrap=True)
    for row in reversed(range(HEIGHT)):
        scale = {HEIGHT - 1: f"{high:.0f}", 0: f"{low:.0f}"}.get(row, "")
        text.append(f"{scale:>5} │", style="dim")
        text.append("".join(BLOCKS[n] for n in np.clip(eighths - 8 * row, 0, 8)) + "\n", "cyan")
    ends = channels[0] + channels[-1].rjust(
        max(len(columns) - len(channels[0]), len(channels[-1]) + 2)
    )
    strongest = int(np.nanargmax(levels))
    text.append(f"{'':7}{ends}\n", style="dim")
    text.append(
        f"{np.count_nonzero(~np.isnan(levels))} channels heard; "
        f"strongest {channels[strongest]} at {levels[strongest]:g}"
    )
    return text
