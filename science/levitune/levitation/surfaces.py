"""Tables of log likelihood over (μ, σ) and the curvature, and their cubic interpolation."""

import numpy as np

from levitune.base.compiled import compiled
from levitune.base.values import Floats, Singles
from levitune.levitation.population import LEVEL_STEP, LEVELS

SPREADS = tuple(float(s) for s in np.geomspace(0.03, 1.8, 17))
_LOG_SPREAD_STEP = float(np.log(SPREADS[1] / SPREADS[0]))
_FARTHEST_CURVATURE = 10.0


@compiled
def cubic_weights(place: float, count: int) -> tuple[int, tuple[float, float, float, float]]:
    """The first of four grid points and their Lagrange weights. Beyond the grid, its end."""
    place = min(max(place, 0.0), count - 1.0)
    first = min(max(int(place) - 1, 0), count - 4)
    a = place - first
    b, c, d = a - 1.0, a - 2.0, a - 3.0
    return first, (-b * c * d / 6, a * c * d / 2, -a * b * d / 2, a * b * c / 6)


def look_up(surfaces: Singles, level: Floats, spread: Floats, curvature: Floats) -> Floats:
    """Each experiment's log likelihood for n draws, of shape (n, E).

    `surfaces` is (E, levels, spreads, 3): a quadratic's coefficients in the curvature.
    `level` and `curvature` are (n, E), the latter in each experiment's own steps.
    """
    return _look_up(
        surfaces,
        (level - LEVELS[0]) / LEVEL_STEP,
        np.log(spread / SPREADS[0]) / _LOG_SPREAD_STEP,
        np.clip(curvature, -_FARTHEST_CURVATURE, _FARTHEST_CURVATURE),
    )


@compiled
def _look_up(surfaces: Singles, rows: Floats, columns: Floats, curvature: Floats) -> Floats:
    count, experiments = rows.shape
    result = np.empty((count, experiments))
    for e in range(experiments):
        surface = surfaces[e]
        for n in range(count):
            row, down = cubic_weights(rows[n, e], surface.shape[0])
            column, across = cubic_weights(columns[n], surface.shape[1])
            constant = linear = square = 0.0
            for a in range(4):
                for b in range(4):
                    weight = down[a] * across[b]
                    constant += weight * surface[row + a, column + b, 0]
                    linear += weight * surface[row + a, column + b, 1]
                    square += weight * surface[row + a, column + b, 2]
            result[n, e] = constant + (linear + square * curvature[n, e]) * curvature[n, e]
    return result
