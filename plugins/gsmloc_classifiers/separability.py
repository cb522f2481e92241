"""The Ho-Kashyap test: can a plane put every scan on its own side?"""

import numpy as np

from gsmloc_core.toolkit import Floats

MAX_STEPS = 3_000
SMALL_PROBLEM_STEPS = 50_000
STILL = 1e-7


def column_basis(features: Floats) -> Floats:
    """Orthonormal columns that span the scores a plane can give these scans."""
    from scipy.linalg import orth

    centred = features - features.mean(axis=0, dtype=np.float64)
    scale = np.abs(centred).max(axis=0)
    design = np.column_stack([centred[:, scale > 0] / scale[scale > 0], np.ones(len(features))])
    return np.asarray(orth(design, rcond=1e-6))


def is_separable(basis: Floats, signs: Floats) -> bool:
    """Fit the margins by least squares, raise those that the fit exceeds, and repeat.

    Margins may also fall back, to no less than 1, and move with momentum: the plain rule needs
    millions of steps on a narrow gap. True is proof; False is the answer once they stand still.
    """
    margins = ahead = np.ones(len(signs))
    run = 0
    for _ in range(MAX_STEPS if basis.size > 100_000 else SMALL_PROBLEM_STEPS):
        reached = signs * (basis @ ((signs * ahead) @ basis))
        if reached.min() > STILL:
            return True
        raised = np.maximum(reached, 1)
        if np.abs(raised - ahead).max() < STILL:
            break
        run = run + 1 if (raised - ahead) @ (raised - margins) > 0 else 0
        margins, ahead = raised, raised + run / (run + 3) * (raised - margins)
    return False
