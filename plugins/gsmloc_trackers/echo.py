"""A device's recent past, which shows how far a scan only repeats it.

A receiver that rests in an awkward spot makes the same mistake scan after scan. Counting each
as new evidence would turn one mistake into a certainty.
"""

import numpy as np

from gsmloc_core import Floats

DECAY = 0.85
"""The weight that the running mean keeps at each scan."""
_CHUNK = 32

# Row i gives the mean after i scans, from the mean before them and the scans themselves.
_AGES = np.subtract.outer(np.arange(_CHUNK + 1), np.arange(_CHUNK + 1))
_MEANS = np.tril(DECAY**_AGES) * np.append(1, np.full(_CHUNK, 1 - DECAY))


def next_mean(mean: Floats, scan: Floats) -> Floats:
    """The running mean of class probabilities after one more scan."""
    return scan + DECAY * (mean - scan)


def running_means(mean: Floats, scans: Floats) -> Floats:
    """`mean`, and the mean after each of `scans`. An unknown scan only fades it."""
    means = np.concatenate((mean[None], np.fmax(scans, 0.0)))
    for start in range(0, len(scans), _CHUNK):
        chunk = means[start : start + _CHUNK + 1]
        chunk[:] = _MEANS[: len(chunk), : len(chunk)].dot(chunk)
    return means
