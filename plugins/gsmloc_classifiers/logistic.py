"""Multinomial logistic regression in numpy.

SciPy's L-BFGS solves it as quickly, but importing that takes four times as long as a whole refit,
which happens during tracking.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable

import numpy as np

from gsmloc_core.toolkit import Floats, Ints, softmax

STEPS = 15
REMEMBERED_STEPS = 8
LOWEST_SCORE = -30.0
"""Below the best score. Any lower, and probabilities become subnormal numbers, which are slow."""


def fit_logistic(features: Floats, labels: Ints, penalty: Floats) -> tuple[Floats, Floats]:
    """Weights and biases that minimise the log loss plus half of `weights' penalty weights`.

    The biases hold no prior: the classes are taken to be equally likely. `features` is overwritten.
    """
    counts = np.bincount(labels)
    log_shares = np.log(counts / len(labels)).astype(np.float32)
    centre = features.mean(axis=0)
    features -= centre
    rows = np.arange(len(labels))
    # Kernel features are nearly collinear. Whitened by the curvature, a few steps are enough.
    curvature = (features.T @ features).astype(np.float64) / (2 * len(counts)) + penalty
    curvature[np.diag_indices_from(curvature)] += 1e-6 * np.trace(curvature)
    inverse = np.linalg.inv(curvature).astype(np.float32)

    def loss_and_slope(weights: Floats) -> tuple[float, Floats]:
        scores = features @ weights + log_shares
        errors = softmax(np.maximum(scores - scores.max(axis=1, keepdims=True), LOWEST_SCORE))
        pull = penalty @ weights
        loss = -np.log(errors[rows, labels]).sum(dtype=np.float64) + np.vdot(weights, pull) / 2
        errors[rows, labels] -= 1
        return float(loss), (errors.T @ features).T + pull

    start = np.zeros((features.shape[1], len(counts)), dtype=np.float32)
    weights = _minimise(loss_and_slope, start, inverse)
    return weights, -centre @ weights


def _minimise(
    function: Callable[[Floats], tuple[float, Floats]], point: Floats, inverse: Floats
) -> Floats:
    """L-BFGS, which starts from `inverse` as the inverse of the curvature."""
    value, slope = function(point)
    history: deque[tuple[Floats, Floats]] = deque(maxlen=REMEMBERED_STEPS)
    for _ in range(STEPS):
        step = -_direction(slope, history, inverse)
        for _ in range(10):
            new_value, new_slope = function(point + step)
            if new_value < value:
                break
            step /= 3
        else:
            break
        if np.vdot(step, new_slope - slope) > 0:
            history.append((step, new_slope - slope))
        point, value, slope = point + step, new_value, new_slope
    return point


def _direction(slope: Floats, history: deque[tuple[Floats, Floats]], inverse: Floats) -> Floats:
    shares = []
    for step, change in reversed(history):
        shares.append(np.vdot(step, slope) / np.vdot(step, change))
        slope = slope - shares[-1] * change
    direction: Floats = inverse @ slope
    if history:
        step, change = history[-1]
        direction *= np.vdot(step, change) / np.vdot(change, inverse @ change)
    for (step, change), share in zip(history, reversed(shares), strict=True):
        direction += step * (share - np.vdot(change, direction) / np.vdot(step, change))
    return direction
