"""Priors on what one experiment's tracers share, and on how they differ."""

import numpy as np

from levitune.base.values import Floats
from levitune.levitation.geometry import Geometry

FREEDOM = 3.0
"""Of Student's t, for what is usually small but can be anything: a relay's delay, a failed hold."""
ONSET_S, ONSET_SCALE_S = 0.01, 0.015
GAIN_SCATTER, GAIN_SCATTER_LOG_SD = 0.12, 0.6
SPEED_SCATTER = 0.06
"""Of ln r², for beads whose diameters differ by 3%. It is part of the gain and of the rate."""
START_SCATTER_UM = 0.7
"""Between tracers, by streaming and the hold."""
SLOW_ERROR_UM = 0.1
"""The first guess at each step of a track's own slow error."""

# These only choose where an experiment is linearised. `pooling` replaces them with the run's.
BEND_SD = 1.5
SPREAD, SPREAD_LOG_SD = 0.25, 0.8
_NODE_IN_FALLS, _NODE_SD_IN_FALLS = -0.05, 0.45


def node_s(geometry: Geometry) -> tuple[float, float]:
    """The mean and sd of the probe's node, as a depth below where the tracers were held."""
    return _NODE_IN_FALLS * geometry.usual_fall_s, _NODE_SD_IN_FALLS * geometry.usual_fall_s


def node_narrowing(pull: Floats | float) -> Floats:
    """The factor on that sd for a node below the hold's, at this rate × release.

    A strong field is near resonance, where the hold was too. Without this, tracers that hardly move
    could be explained by any rate at all, with the node just where they are.
    """
    return np.asarray(np.maximum(1 / np.hypot(1, pull / 4), 0.25))


def student_deviance(score: Floats) -> Floats:
    return np.asarray((FREEDOM + 1) * np.log1p(score**2 / FREEDOM))


def student_widening(square: Floats | float) -> Floats:
    """The factor on a normal variance that stands in for Student's t, at this squared score."""
    return np.asarray(np.maximum((FREEDOM + square) / (FREEDOM + 1), 1.0))
