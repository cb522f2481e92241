"""The linear soft-margin problem, solved in time linear in the scans.

It minimises |w|^2 / 2 + C sum(max(0, 1 - sign * (w.x + b))), plus b^2 / 2 unless b is free.
The method is an augmented Lagrangian with Newton steps. On tens of thousands of scans that
overlap, liblinear stops short of the optimum and libsvm takes quadratic time.
"""

from __future__ import annotations

import numpy as np

from gsmloc_classifiers.euclidean import spread_of
from gsmloc_core.toolkit import Floats

TOLERANCE = 1e-3
"""The largest error left in a margin; libsvm's default."""
FIRST_SAMPLE = 300
"""Scans of each sign in the first working set of a large problem."""
MAX_STEPS = 50


class HingeSolver:
    """Solves for any signs over one set of scans."""

    def __init__(self, features: Floats, free_bias: bool = True) -> None:
        self.free_bias = free_bias
        self.mean = features.mean(axis=0, dtype=np.float64) * free_bias
        self.design = np.zeros((len(features), features.shape[1] + 1))
        np.subtract(features, self.mean, out=self.design[:, :-1])
        self.spread = spread_of(features)
        # The bias is one more weight. A free one has a large column, and is anchored where it was.
        self.design[:, -1] = self.constant = 3 * self.spread**0.5 if free_bias else 1.0

    def solve(self, signs: Floats, c: float) -> tuple[Floats, float]:
        """w and b. Works on the scans near the margin, and adds any others that break it."""
        weights: Floats = np.zeros(self.design.shape[1])
        multipliers = np.zeros(len(signs))
        working = np.zeros(len(signs), dtype=bool)
        for sign in (-1, 1):
            rows = np.flatnonzero(signs == sign)
            working[rows[:: len(rows) // FIRST_SAMPLE + 1]] = True
        penalty = min(c, 30 / self.spread)
        for _ in range(MAX_STEPS):
            rows = np.flatnonzero(working)
            before, multipliers = multipliers, np.zeros(len(signs))
            anchor = np.zeros_like(weights)
            anchor[-1] = weights[-1] * self.free_bias
            signed = self.design[rows]
            signed *= signs[rows, None]
            weights, multipliers[rows] = _minimise(
                signed, c, before[rows], penalty, weights, anchor
            )
            shortfall = 1 - signs * (self.design @ weights)
            missed = np.count_nonzero(shortfall[~working] > TOLERANCE)
            error = np.abs(multipliers - before).max() / penalty
            drift = abs(weights[-1] - anchor[-1]) * self.constant * self.free_bias
            if not missed and max(error, drift) < TOLERANCE:
                break
            working = (shortfall > -0.2) | (working & (shortfall > -0.5))
            if missed <= len(rows) // 20:
                penalty = min(penalty * 4, 1e9 / self.spread)
        return weights[:-1], float(weights[-1] * self.constant - self.mean @ weights[:-1])


def _minimise(
    signed: Floats,
    c: float,
    multipliers: Floats,
    penalty: float,
    weights: Floats,
    anchor: Floats,
) -> tuple[Floats, Floats]:
    """Newton's method on the piecewise quadratic Lagrangian. Gives the new multipliers too."""
    shifted = multipliers + penalty * (1 - signed @ weights)
    piece = _pieces(shifted, c)
    for _ in range(MAX_STEPS):
        gradient = weights - anchor - shifted.clip(0, c) @ signed
        step = -_solve_regularised(signed[piece == 1], penalty, gradient)
        along = signed @ step
        slope, curvature = float((weights - anchor) @ step), float(step @ step)
        length = _step_length(shifted, along, c, penalty, slope, curvature)
        weights = weights + length * step
        shifted -= length * penalty * along
        piece, earlier = _pieces(shifted, c), piece
        if np.array_equal(piece, earlier):
            break
    return weights, shifted.clip(0, c)


def _pieces(shifted: Floats, c: float) -> Floats:
    """0 outside the margin, 1 on it, 2 inside."""
    return np.add(shifted > 0, shifted >= c, dtype=np.int8)


def _solve_regularised(rows: Floats, penalty: float, target: Floats) -> Floats:
    """Solve (I + penalty rows' rows) x = target, by way of the smaller square."""
    from scipy.linalg.lapack import dposv

    if not len(rows):
        return target
    wide = len(rows) < rows.shape[1]
    square = rows @ rows.T if wide else rows.T @ rows
    square.flat[:: len(square) + 1] += 1 / penalty
    solved = dposv(square.T, rows @ target if wide else target, overwrite_a=True)[1]
    return np.asarray(target - solved @ rows if wide else solved / penalty)


def _step_length(
    shifted: Floats, along: Floats, c: float, penalty: float, slope: float, curvature: float
) -> float:
    """Close to the minimum along a step, found by false position on the derivative."""

    def derivative(length: float) -> float:
        moved = np.minimum(np.maximum(shifted - length * penalty * along, 0), c)
        return float(slope + length * curvature - moved @ along)

    low, high, at_low, at_high = 0.0, 1.0, derivative(0), derivative(1)
    enough = -0.05 * at_low
    if enough <= 0 or at_high <= enough:
        return 1.0
    for _ in range(MAX_STEPS):
        length = low + (high - low) * min(max(at_low / (at_low - at_high), 0.1), 0.9)
        value = derivative(length)
        if abs(value) <= enough:
            break
        if value > 0:
            high, at_high = length, value
        else:
            low, at_low = length, value
    return length
