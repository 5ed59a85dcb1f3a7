"""Fitting a few constants to measured times, by robust least squares on relative errors."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rackwise.perf.systems import SHARES, Constants

RING_CONSTANTS = (
    "switch_reduce_efficiency",
    "nic_efficiency",
    "pooled_nics",
    "nvlink_hop_us",
    "fabric_hop_us",
)
COPY_CONSTANTS = ("nvlink_efficiency", "dispatch_efficiency", "launch_us")
STEP_CONSTANTS = ("matmul_efficiency", "activation_passes", "layer_us", "exposed_share")

_OUTLIER = 0.05  # errors beyond this count in proportion, not squared
_PULL = 0.02  # towards the start, so that a constant which no row depends on stays there
_MAX_FACTOR = 1000.0
_NUDGE = 1e-3
_ROUNDS = 60

Vector = NDArray[np.float64]


def fit_constants(
    start: Constants,
    names: Sequence[str],
    predict: Callable[[Constants], Sequence[float]],
    measured: Sequence[float],
) -> Constants:
    """`start`, with the named constants moved so that `predict` comes close to `measured`."""
    origin = np.log([getattr(start, name) for name in names])
    lowest = origin - np.log(_MAX_FACTOR)
    highest = np.where([name in SHARES for name in names], 0.0, origin + np.log(_MAX_FACTOR))

    def constants(point: Vector) -> Constants:
        return replace(start, **dict(zip(names, np.exp(point).tolist(), strict=True)))

    def residuals(point: Vector) -> Vector:
        errors = np.log(predict(constants(point))) - np.log(measured)
        softened = errors * np.sqrt(2 / (1 + np.hypot(1, errors / _OUTLIER)))
        return np.concatenate([softened, _PULL * (point - origin)])

    best = constants(_least_squares(residuals, origin, lowest, highest))
    return replace(best, **{name: float(f"{getattr(best, name):.3g}") for name in names})


def _least_squares(
    residuals: Callable[[Vector], Vector], point: Vector, lowest: Vector, highest: Vector
) -> Vector:
    """Levenberg and Marquardt's method, within bounds."""
    identity, damping, now = np.eye(len(point)), 1.0, residuals(point)
    for _ in range(_ROUNDS):
        slopes = np.array([(residuals(point + _NUDGE * axis) - now) / _NUDGE for axis in identity])
        slopes[(point >= highest) & (slopes @ now < 0)] = 0  # pressed against its bound
        while damping < 1e4:
            move = np.linalg.solve(slopes @ slopes.T + damping * identity, -slopes @ now)
            trial = np.clip(point + move, lowest, highest)
            then = residuals(trial)
            if then @ then < now @ now * (1 - 1e-7):
                point, now, damping = trial, then, damping / 3
                break
            damping *= 4
        else:
            break
    return point
