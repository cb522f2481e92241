"""Train the sample sites anew on simulated surveys, and redraw the picture of the demo.

python sites/regenerate.py
"""

import io
import re
import shutil
import tempfile
from pathlib import Path

from rich.console import Console

from gsmloc_core import Site, train
from gsmloc_sim.demo.view import TrackedWalk
from gsmloc_sim.samples import SAMPLES
from gsmloc_sim.simulator import Simulator

SITES = Path(__file__).resolve().parent
PICTURE = SITES.parent / "docs" / "images" / "demo.svg"


def retrain(folder: Path) -> None:
    """The surveys go to a scratch copy of the site; only the model is kept."""
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copy(folder / "site.yaml", scratch)
        site = Site.open(scratch)
        site.surveys.add([("simulated", Simulator(site.graph).survey(count=200, days=5), "dBm")])
        train(site)
        shutil.copyfile(Path(scratch, "model.zip"), folder / "model.zip")


def picture(site: Site) -> str:
    console = Console(file=io.StringIO(), record=True, width=80, height=24, legacy_windows=False)
    walk = TrackedWalk(site)
    console.print(walk.frame(len(walk.trace) // 2, *console.size))
    svg = console.export_svg(title="gsmloc demo", unique_id="demo")
    # Rich would have the reader's browser fetch a font.
    svg = re.sub(r"\s*@font-face \{.*?\}", "", svg, flags=re.DOTALL)
    return svg.replace("Fira Code, monospace", "DejaVu Sans Mono, Menlo, Consolas, monospace")


if __name__ == "__main__":
    for name in SAMPLES:
        retrain(SITES / name)
    PICTURE.parent.mkdir(parents=True, exist_ok=True)
    PICTURE.write_text(picture(Site.open(SITES / "office")), encoding="utf-8", newline="\n")
