"""A posterior's contents in the form that figures and notebooks want."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from levitune.base.values import Floats
from levitune.bayes.contract import Observation, Posterior
from levitune.bayes.smc import resample
from levitune.levitation.detail import section
from levitune.levitation.fit import fit_shared
from levitune.levitation.lineshape import PARAMETERS, rate
from levitune.levitation.motion import Geometry
from levitune.levitation.settings import CellSettings
from levitune.levitation.start import make_start
from levitune.levitation.statuses import STATUSES
from levitune.levitation.summary import summarise_fit
from levitune.levitation.traces import Traces

__all__ = ["STATUSES", "FieldMap", "field_map", "rate_curves", "trace_fits", "tracer_rates"]

_COLUMNS = ["experiment", "particle", "frequency_hz", "rate_per_s", "rate_q05", "rate_q95"]
_FEWEST_MAPPED, _MAP_POINTS = 4, 40


def rate_curves(posterior: Posterior, frequency_hz: Floats, count: int) -> Floats:
    """Rate against frequency for `count` draws across all hypotheses, of shape (count, F)."""
    draws = section(posterior.detail, "draw_")
    draws = draws or {name: posterior.samples[name] for name in PARAMETERS}
    weight = draws.get("weight", np.ones(len(draws["spread"])))
    index = resample(weight, count, np.random.default_rng(0))
    return rate({name: column[index] for name, column in draws.items()}, frequency_hz)


def tracer_rates(posterior: Posterior) -> pd.DataFrame:
    """Each track's own rate with its 90% interval, and what the model made of the track."""
    columns = [*_COLUMNS, "status", "x_px", "y_px"]
    table = pd.DataFrame(section(posterior.detail, "tracer_")).reindex(columns=columns)
    return table.assign(status=np.array(STATUSES)[table["status"].to_numpy(int)])


def trace_fits(settings: CellSettings, observation: Observation) -> pd.DataFrame:
    """Each track's sizes beside the model at that track's own best rate."""
    traces = Traces.of(observation.table)
    fit = fit_shared(make_start(traces, observation.setting, Geometry.of(settings)))
    status = summarise_fit(observation, fit).tracers["status"]
    row, column = np.nonzero(np.isfinite(fit.start.traces.size_px))
    return pd.DataFrame(
        {
            "particle": traces.particle[row],
            "time_s": traces.time_s[column],
            "size_px": traces.size_px[row, column] + traces.mean_px[row],
            "fit_px": fit.residuals.fit_px[row, column] + traces.mean_px[row],
            "status": np.array(STATUSES)[status[row]],
        }
    )


@dataclass(frozen=True)
class FieldMap:
    """The rate at each place over its geometric mean, on a grid of shape (y, x)."""

    x_px: Floats
    y_px: Floats
    relative_strength: Floats
    relative_sd: Floats


def field_map(posterior: Posterior) -> FieldMap | None:
    """A Gaussian process through the tracers' mean deviations; None without enough places."""
    tracks = pd.DataFrame(section(posterior.detail, "tracer_"))
    if "precision" not in tracks:
        return None
    tracks = tracks[tracks["precision"] > 0]
    spread = float(np.median(posterior.samples["spread"]))
    share = float(np.median(posterior.samples.get("lasting_share", np.zeros(1))))
    weight = 1 / (1 / tracks["precision"] + (1 - share) * spread**2)
    sums = tracks[["x_px", "y_px", "deviation"]].mul(weight, axis=0).assign(weight=weight)
    sums = sums.groupby(tracks["label"]).sum().nlargest(400, "weight")
    place = sums[["x_px", "y_px"]].div(sums["weight"], axis=0).to_numpy()
    if len(place) < _FEWEST_MAPPED or not np.ptp(place, axis=0).all():
        return None

    # scikit-learn takes a second to import, and only this needs it.
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

    extent, variance = float(np.ptp(place, axis=0).max()), spread**2
    # The floor keeps a few tracers from proving that the field is even.
    smooth = ConstantKernel(variance / 2, (variance / 10, 4 * variance))
    smooth *= RBF(extent / 4, (extent / 8, extent))
    own = WhiteKernel(variance / 10, (variance / 100, 2 * variance))
    process = GaussianProcessRegressor(smooth + own, alpha=1 / sums["weight"].to_numpy())
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # a bound is a legitimate answer
        process.fit(place, (sums["deviation"] / sums["weight"]).to_numpy())
    margin = 0.05 * extent
    x_px, y_px = np.linspace(place.min(axis=0) - margin, place.max(axis=0) + margin, _MAP_POINTS).T
    grid = np.stack(np.meshgrid(x_px, y_px), axis=-1)
    mean, sd = process.predict(grid.reshape(-1, 2), return_std=True)
    sd = np.sqrt(np.maximum(sd**2 - process.kernel_.k2.noise_level, 0))
    strength = np.exp(mean - mean.mean()).reshape(grid.shape[:2])
    return FieldMap(x_px, y_px, strength, strength * sd.reshape(strength.shape))
