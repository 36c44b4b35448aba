"""What one experiment says about μ on its own."""

import math
from dataclasses import dataclass

import numpy as np

from levitune.base.values import Floats, Singles
from levitune.levitation.population import LEVELS
from levitune.levitation.surfaces import SPREADS, look_up

_RESOLVED_SD = 0.2


@dataclass(frozen=True)
class Level:
    """What an experiment says about μ on its own, at its own best spread."""

    mean: float
    sd: float
    spread: float
    shift: float
    """Of the mean, for one step of curvature."""
    log_mass: Floats
    """The log of the table's integral over μ, as a quadratic in the curvature."""
    spread_profile: Floats
    """The log of that integral at each of the tabulated spreads."""

    @property
    def resolved(self) -> bool:
        """The experiment measured the rate, rather than put a limit on it."""
        return self.sd < _RESOLVED_SD


def level_of(surface: Singles) -> Level:
    levels = np.linspace(LEVELS[0], LEVELS[-1], 8 * len(LEVELS) - 7)
    middle = surface[..., 0].astype(float)
    # A faint preference for ordinary spreads decides when the data do not.
    column = (middle.max(axis=0) - 0.5 * np.log(np.array(SPREADS) / 0.25) ** 2).argmax()
    spread = SPREADS[max(column, 2)]
    profile = look_up(
        np.repeat(surface[None], 3, axis=0),
        np.repeat(levels[:, None], 3, axis=1),
        np.full(len(levels), spread),
        np.tile([-1.0, 0.0, 1.0], (len(levels), 1)),
    )
    weights = np.exp(profile - profile.max(axis=0))
    below, mass, above = profile.max(axis=0) + np.log(weights.sum(axis=0) * (levels[1] - levels[0]))
    weights /= weights.sum(axis=0)
    means = levels @ weights
    sd = math.sqrt((levels - means[1]) ** 2 @ weights[:, 1])
    near = np.linspace(means[1] - 4 * sd, means[1] + 4 * sd, 33)
    level, spreads = (grid.ravel() for grid in np.meshgrid(near, SPREADS))
    around = look_up(surface[None], level[:, None], spreads, np.zeros((len(level), 1)))
    return Level(
        mean=float(means[1]),
        sd=sd,
        spread=spread,
        shift=float(means[2] - means[0]) / 2,
        log_mass=np.array([mass, (above - below) / 2, min((above + below) / 2 - mass, 0.0)]),
        spread_profile=np.logaddexp.reduce(around.reshape(len(SPREADS), -1), axis=1),
    )
