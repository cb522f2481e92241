"""The linear soft-margin problem, solved in time linear in the scans and from a warm start.

It minimises |w|^2 / 2 + sum(cost * max(0, 1 - sign * (w.x + b))), with b free as in SVMlight.
The method is an augmented Lagrangian with Newton steps. scikit-learn's solvers cannot start warm,
and crawl on tens of thousands of scans that overlap.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gsmloc_core import Floats

TOLERANCE = 1e-3
"""The largest error left in a margin; libsvm's default."""
FIRST_SAMPLE = 300
"""Scans of each sign in the first working set of a large problem."""
MAX_STEPS = 50


@dataclass(frozen=True)
class Plane:
    """A solution: its weights (the bias last), and each scan's multiplier and score."""

    weights: Floats
    multipliers: Floats
    scores: Floats

    def objective(self, signs: Floats, costs: Floats) -> float:
        normal = self.weights[:-1]
        return float(normal @ normal / 2 + costs @ np.maximum(1 - signs * self.scores, 0))


class HingeSolver:
    """Solves for any signs and costs over one set of scans. A scan of cost 0 takes no part."""

    def __init__(self, features: Floats) -> None:
        self.mean = features.mean(axis=0, dtype=np.float64)
        self.design = np.zeros((len(features), features.shape[1] + 1))
        np.subtract(features, self.mean, out=self.design[:, :-1])
        self.spread = float(np.vdot(self.design, self.design)) / len(features) or 1.0
        # A large constant column lets the bias move freely.
        self.design[:, -1] = 3 * np.sqrt(self.spread)

    def solve(
        self,
        signs: Floats,
        costs: Floats,
        start: Plane | None = None,
        tolerance: float = TOLERANCE,
    ) -> Plane:
        """Work on the scans near the margin, and add any others that turn out to break it."""
        taking_part = costs > 0
        if start is None:
            weights, multipliers = np.zeros(self.design.shape[1]), np.zeros(len(signs))
            working = np.zeros(len(signs), dtype=bool)
            for sign in (-1, 1):
                rows = np.flatnonzero(taking_part & (signs == sign))
                working[rows[:: len(rows) // FIRST_SAMPLE + 1]] = True
        else:
            weights, multipliers = start.weights, np.minimum(start.multipliers, costs)
            working = taking_part & (signs * start.scores < 1.2)
        stiffness = min(float(costs.max()), 30 / self.spread) * (1 if start is None else 4)
        for _ in range(MAX_STEPS):
            rows = np.flatnonzero(working)
            before = multipliers
            multipliers = np.zeros(len(signs))
            anchor = np.zeros_like(weights)
            anchor[-1] = weights[-1]
            signed = self.design[rows]
            signed *= signs[rows, None]
            weights, multipliers[rows] = _minimise(
                signed, costs[rows], before[rows], stiffness, weights, anchor
            )
            scores = self.design @ weights
            shortfall = np.where(taking_part, 1 - signs * scores, -np.inf)
            missed = np.count_nonzero(shortfall[~working] > tolerance)
            error = np.abs(multipliers - before).max() / stiffness
            drift = abs(weights[-1] - anchor[-1]) * self.design[0, -1]
            if not missed and max(error, drift) < tolerance:
                break
            working = (shortfall > -0.2) | (working & (shortfall > -0.5))
            if missed <= len(rows) // 20:
                stiffness = min(stiffness * 4, 1e9 / self.spread)
        return Plane(weights, multipliers, scores)

    def coefficients(self, planes: list[Plane]) -> tuple[Floats, Floats]:
        """Weights (a column a plane) and biases, for features as they were given."""
        weights = np.column_stack([plane.weights for plane in planes])
        return weights[:-1], weights[-1] * self.design[0, -1] - self.mean @ weights[:-1]


def _minimise(
    signed: Floats,
    costs: Floats,
    multipliers: Floats,
    stiffness: float,
    weights: Floats,
    anchor: Floats,
) -> tuple[Floats, Floats]:
    """Newton's method on the piecewise quadratic Lagrangian. Gives the new multipliers too."""
    pull = multipliers + stiffness * (1 - signed @ weights)
    piece = _pieces(pull, costs)
    for _ in range(MAX_STEPS):
        gradient = weights - anchor - pull.clip(0, costs) @ signed
        step = -_solve_regularised(signed[piece == 1], stiffness, gradient)
        along = signed @ step
        slope, curvature = float((weights - anchor) @ step), float(step @ step)
        length = _step_length(pull, along, costs, stiffness, slope, curvature)
        weights = weights + length * step
        pull -= length * stiffness * along
        piece, earlier = _pieces(pull, costs), piece
        if np.array_equal(piece, earlier):
            break
    return weights, pull.clip(0, costs)


def _pieces(pull: Floats, costs: Floats) -> Floats:
    """0 outside the margin, 1 on it, 2 inside."""
    return np.add(pull > 0, pull >= costs, dtype=np.int8)


def _solve_regularised(rows: Floats, stiffness: float, target: Floats) -> Floats:
    """Solve (I + stiffness rows' rows) x = target, by way of the smaller square."""
    from scipy.linalg.lapack import dposv

    if not len(rows):
        return target
    wide = len(rows) < rows.shape[1]
    square = rows @ rows.T if wide else rows.T @ rows
    square.flat[:: len(square) + 1] += 1 / stiffness
    solved = dposv(square.T, rows @ target if wide else target, overwrite_a=True)[1]
    return np.asarray(target - solved @ rows if wide else solved / stiffness)


def _step_length(
    pull: Floats, along: Floats, costs: Floats, stiffness: float, slope: float, curvature: float
) -> float:
    """Close to the minimum along a step, found by false position on the derivative."""

    def derivative(length: float) -> float:
        moved = np.minimum(np.maximum(pull - length * stiffness * along, 0), costs)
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
