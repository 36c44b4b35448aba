"""The competing models of a cell: the unknowns that each one samples, and their priors."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from levitune.base.values import Arrays, Floats, Mask
from levitune.bayes.priors import LogNormal, LogUniform, Prior, Uniform
from levitune.bayes.smc import Target
from levitune.resonance import movement
from levitune.resonance.earlier import Earlier
from levitune.resonance.likelihood import Cells, Likelihood
from levitune.resonance.lineshape import BACKGROUND_MEAN, BACKGROUND_TERMS, Curves
from levitune.resonance.measurements import EXPONENT
from levitune.resonance.settings import CellPrior

FLOOR_SHARE = LogNormal(median=0.005, log_sd=1.3)
NEIGHBOUR_SHARE = LogNormal(median=0.12, log_sd=0.7)  # of the frequency
DISCREPANCY = LogNormal(median=0.01, log_sd=0.8)
LASTING_SHARE = Uniform(low=0.0, high=0.98)
SECOND_HEIGHT = LogUniform(low=0.1, high=1.0)
EMPTY_RATE_SHARE = LogUniform(low=1e-5, high=0.1)  # of the prior's peak rate
_PRIOR_DRAWS = 2000


@dataclass(frozen=True)
class Model:
    band_hz: tuple[float, float]
    prior: CellPrior
    modes: Literal[0, 1, 2]
    drifting: bool = False
    earlier: Earlier | None = None
    """If it is the same cell as then. `prior` is then that calibration's."""

    def priors(self, lasting: bool) -> dict[str, Prior]:
        """The first three are those of the strongest mode, and close to the whole curve's."""
        prior, band = self.prior, Uniform(low=self.band_hz[0], high=self.band_hz[1])
        priors: dict[str, Prior] = {"empty_rate_share": EMPTY_RATE_SHARE, "spread": prior.spread}
        if self.modes:
            priors = {
                "peak_rate_per_s": prior.peak_rate_per_s,
                "resonance_hz": self.earlier.resonance_hz if self.earlier else band,
                "half_width_hz": prior.half_width_hz,
                "spread": prior.spread,
                "floor_share": FLOOR_SHARE,
            }
        priors |= {"neighbour_share": NEIGHBOUR_SHARE, "discrepancy": DISCREPANCY}
        if lasting:
            priors["lasting_share"] = LASTING_SHARE
        if self.modes == 2:
            # The second mode is the lower one, so the two cannot swap names.
            priors["second_height"] = SECOND_HEIGHT
            priors["second_centre_hz"] = band
            priors["second_half_width_hz"] = prior.half_width_hz
        if self.drifting:
            priors |= movement.priors(prior.half_width_hz.median)
        return priors

    def cells(self, values: Arrays) -> Cells:
        """Draws of `priors` as cells, as yet without what the likelihood integrates out."""
        zero = np.zeros(len(values["spread"]))
        if self.modes:
            height = values["peak_rate_per_s"]
            curves = Curves.of(
                values["resonance_hz"],
                height_per_s=height,
                width_hz=values["half_width_hz"],
                floor_per_s=height * values["floor_share"],
                second_height_per_s=height * values.get("second_height", zero),
                second_centre_hz=values.get("second_centre_hz", zero),
                second_width_hz=values.get("second_half_width_hz", zero + 1),
            )
        else:
            floor_per_s = self.prior.peak_rate_per_s.median * values["empty_rate_share"]
            curves = Curves.of(zero + np.mean(self.band_hz), floor_per_s=floor_per_s)
        background = np.tile(BACKGROUND_MEAN, (len(zero), 1))
        doubt = np.tile([1.0] * BACKGROUND_TERMS + [EXPONENT.sd], (len(zero), 1))
        neighbour_hz = curves.centre_hz * values["neighbour_share"]
        curves = replace(curves, neighbour_hz=neighbour_hz, background=background)
        if self.earlier and (tilt := self.earlier.tilt_per_hz):
            background[:, 0], doubt[:, 0] = np.divide.outer(
                [tilt.mean, tilt.sd], curves.tilt_per_hz()
            )
        return Cells(
            curves,
            movement.Movement.of(values, len(zero)),
            values["spread"],
            values.get("lasting_share", zero),
            values["discrepancy"],
            offset=zero,
            exponent=zero + EXPONENT.mean,
            doubt=doubt,
            walked_hz=zero,
        )

    def target(self, likelihood: Likelihood) -> Target:
        priors = self.priors(likelihood.effects.lasting)
        plain = Target(priors, lambda values: likelihood(self.cells(values)))
        if self.modes < 2:
            return plain
        # Cutting overlapping pairs out of the prior raises its density everywhere else.
        z = np.random.default_rng(0).standard_normal((len(priors), _PRIOR_DRAWS)).T
        log_share = math.log(max(_apart(plain.values(z)).mean(), 1e-3))

        def log_likelihood(values: Arrays) -> Floats:
            return np.where(_apart(values), plain.log_likelihood(values) - log_share, -np.inf)

        return Target(priors, log_likelihood)


def _apart(values: Arrays) -> Mask:
    """Two modes count as two when they are more than the wider one's half width apart."""
    apart_hz = np.abs(values["second_centre_hz"] - values["resonance_hz"])
    return np.asarray(
        apart_hz > np.maximum(values["half_width_hz"], values["second_half_width_hz"])
    )
