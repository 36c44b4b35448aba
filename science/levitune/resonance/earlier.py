"""An earlier calibration as a prior, widened for what can change overnight."""

import math
from typing import Self

import numpy as np
from pydantic import PositiveFloat

from levitune.base.values import Arrays, Value
from levitune.bayes.priors import LogNormal, Normal
from levitune.resonance.lineshape import Curves
from levitune.resonance.measurements import EXPONENT
from levitune.resonance.settings import CellPrior

CHANCE = 0.95
"""That it is the same cell. Otherwise only `[prior]` and the band hold."""
# Three kelvins, a fresh filling and fresh tracers; in the logarithm.
_OVERNIGHT = {"peak_rate_per_s": 0.2, "half_width_hz": 0.08, "spread": 0.25}
_OVERNIGHT_RESONANCE, _OVERNIGHT_TILT = 0.006, 0.2


class Earlier(Value):
    """``--from`` fills this in."""

    source: str = ""
    resonance_hz: Normal
    prior: CellPrior
    amplitude_vpp: PositiveFloat | None = None
    tilt_per_hz: Normal | None = None
    """Of the background's logarithm, at the peak."""

    @classmethod
    def of(
        cls, samples: Arrays, curves: Curves | None, amplitude_vpp: float | None, source: str
    ) -> Self:
        """`curves` are equally likely ones, if that calibration had a background."""
        logs = {name: np.log(samples[name]) for name in _OVERNIGHT}
        laws = {
            name: LogNormal(median=math.exp(x.mean()), log_sd=math.hypot(x.std(), _OVERNIGHT[name]))
            for name, x in logs.items()
        }
        place_hz = samples["resonance_hz"]
        sds_hz = (
            place_hz.std(),
            _OVERNIGHT_RESONANCE * place_hz.mean(),
            laws["half_width_hz"].median,
        )
        tilt = None
        if curves is not None:
            tilts = curves.background[:, 0] * curves.tilt_per_hz()
            sd = math.hypot(tilts.std(), _OVERNIGHT_TILT * tilts.mean())
            tilt = Normal(mean=tilts.mean(), sd=sd)
        return cls(
            source=source,
            resonance_hz=Normal(mean=place_hz.mean(), sd=math.hypot(*sds_hz)),
            prior=CellPrior(**laws),
            amplitude_vpp=amplitude_vpp,
            tilt_per_hz=tilt,
        )

    def at(self, amplitude_vpp: float | None) -> Self:
        """For today's amplitude, if both are known."""
        if not (amplitude_vpp and self.amplitude_vpp):
            return self
        drive, rate = math.log(amplitude_vpp / self.amplitude_vpp), self.prior.peak_rate_per_s
        rate = LogNormal(
            median=rate.median * math.exp(EXPONENT.mean * drive),
            log_sd=math.hypot(rate.log_sd, EXPONENT.sd * drive),
        )
        prior = self.prior.model_copy(update={"peak_rate_per_s": rate})
        return self.model_copy(update={"prior": prior, "amplitude_vpp": amplitude_vpp})
