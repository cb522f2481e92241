"""Adds a small simulated site, its bundle and its answers to `kept/`, as this release writes them.

python tests/bundles/keep.py NAME PRESET CHANNELS

PRESET is as in site.yaml: a name, or `{transforms: [floor], classifier: knn}`.
What is there already stays for good: every later release must still read it.
"""

import sys
from pathlib import Path

import numpy as np
import stranger

from gsmloc_core import Registry, ScanTable, Site, pack, read_table, train, write_table
from gsmloc_sim.simulator import Simulator
from gsmloc_sim.trip import Trip

KEPT = Path(__file__).parent / "kept"
CONFIG = """\
name: flat
description: A simulated flat.
preset: {preset}
edges:
  - [kitchen, hall]
  - [bedroom, hall]
zones:
  kitchen: {{title: Kitchen, stay: 10, outline: [[0, 0], [4, 0], [4, 4], [0, 4]]}}
  hall: {{floor: 0, stay: 5, outline: [[4, 0], [9, 0], [9, 4], [4, 4]]}}
  bedroom: {{stay: 10, outline: [[9, 0], [13, 0], [13, 4], [9, 4]]}}
"""


def keep(folder, preset, channels):
    (folder / "site").mkdir(parents=True)
    (folder / "site" / "site.yaml").write_text(CONFIG.format(preset=preset), newline="\n")
    site = Site.open(folder / "site", Registry({"stranger": stranger}))
    simulator = Simulator(site.graph)
    survey = simulator.survey(count=40, days=2)
    loudest = np.argsort(-np.nan_to_num(survey.levels, nan=-111).mean(axis=0))[:channels]
    survey = survey.with_channels(survey.channels[column] for column in sorted(loudest))
    if "tsvm" in preset:
        survey.zones[1::4] = ""
    site.surveys.add([("simulated.csv", survey[:-20], "dBm")])
    journal = site.surveys.journal("sim:flat", "dBm")
    journal.append(survey[-20:])
    train(site)
    (site.folder / ".lock").unlink(missing_ok=True)
    pack(site, folder, with_surveys=True)
    walk = simulator.scans(Trip(count=100, day=3, period=1)).with_channels(survey.channels)
    write_table(walk, folder / "walk.csv.gz")
    walk = read_table(folder / "walk.csv.gz")
    answers = site.engine(tracker="none", adapter="none").track(walk).zones
    (folder / "answers.txt").write_text("\n".join(answers) + "\n", newline="\n")
    np.savez_compressed(folder / "probabilities.npz", **probabilities(site.model(), walk))


def probabilities(model, walk):
    """The model's, for the walk and for changes to it that reach the tests for "unknown" too."""
    found = {"walk": model.probabilities(walk)}
    found["calibrated"] = model.calibration.curve()(found["walk"])
    levels = walk.levels
    for name, changed in {
        "louder": levels + np.linspace(0, 90, len(levels), dtype=np.float32)[:, None],
        "one channel": np.where(np.eye(*levels.shape), np.float32(model.spectra.ceiling), np.nan),
    }.items():
        found[name] = model.probabilities(ScanTable.of(walk.channels, changed))
    if model.can_refit:
        kept = model.channels[::3]
        masked = model.refit(kept, np.empty((0, len(kept))), np.empty(0, dtype=int))
        found["masked"] = masked.probabilities(walk)
    return found


if __name__ == "__main__":
    name, preset, channels = sys.argv[1:]
    keep(KEPT / name, preset, int(channels))
