"""A posterior's contents in the form that figures and notebooks want."""

import numpy as np
import pandas as pd

from levitune.base.values import Floats
from levitune.bayes.contract import Observation, Posterior
from levitune.bayes.smc import resample
from levitune.levitation import migration
from levitune.levitation.geometry import Geometry
from levitune.levitation.posterior import Detail, Tracks
from levitune.levitation.reduce.fit import fit_traces
from levitune.levitation.reduce.initial_guess import first_guess
from levitune.levitation.reduce.linearisation import BENDS, GAIN
from levitune.levitation.reduce.statuses import STATUSES
from levitune.levitation.reduce.summary import summarise_fit
from levitune.levitation.reduce.traces import Binned, Traces
from levitune.levitation.settings import CellSettings
from levitune.resonance.belief import NO_PEAK
from levitune.resonance.earlier import Earlier
from levitune.resonance.lineshape import Curves
from levitune.resonance.tracers.field_map import FieldMap, map_field

_DRAWS = 2000
_COLUMNS = ["experiment", "particle", "frequency_hz", "rate_per_s", "rate_q05", "rate_q95"]


def rate_curves(posterior: Posterior, frequency_hz: Floats, count: int) -> Floats:
    """Rate against frequency for `count` draws across all hypotheses, of shape (count, F)."""
    detail, rng = posterior.detail, np.random.default_rng(0)
    if "draw_weight" in detail:
        return migration.rates(detail, resample(detail["draw_weight"], count, rng), frequency_hz)
    if "belief.weight" in detail:
        belief = Detail.read(detail).belief
        curves = belief.cells.curves[belief.pick(count, rng)]
    else:  # the published method
        curves = Curves.lorentzian(posterior.samples)[:count]
    return np.exp(curves.log_rate(frequency_hz)).T


def as_earlier(posterior: Posterior, amplitude_vpp: float | None, source: str) -> Earlier:
    """As the prior of a later run."""
    curves = None
    if "belief.weight" in posterior.detail:
        belief = Detail.read(posterior.detail).belief
        peaked = (belief.hypothesis != NO_PEAK).astype(float)
        curves = belief.cells.curves[belief.pick(_DRAWS, np.random.default_rng(0), peaked)]
    return Earlier.of(posterior.samples, curves, amplitude_vpp, source)


def tracks(posterior: Posterior) -> pd.DataFrame:
    """The fields of `Tracks`, as columns."""
    detail = posterior.detail
    found = Tracks.read(detail) if "tracks.status" in detail else migration.tracks(detail)
    table = pd.DataFrame(vars(found)).astype(
        dict.fromkeys(["experiment", "particle", "label"], int)
    )
    return table.assign(status=np.array(STATUSES)[table["status"].to_numpy(int)])


def tracer_rates(posterior: Posterior) -> pd.DataFrame:
    """Each track's own rate with its 90% interval, and what the model made of the track."""
    return tracks(posterior)[[*_COLUMNS, "status", "x_px", "y_px"]]


def referred_rates(posterior: Posterior) -> pd.DataFrame:
    """The same, as they would be now and at the amplitude of the results."""
    found = tracks(posterior)
    return found.assign(
        frequency_hz=found.frequency_hz + found.since_hz,
        rate_per_s=found.rate_per_s / np.exp(found.by_amplitude),
    )[["experiment", "frequency_hz", "rate_per_s", "status"]]


def field_map(posterior: Posterior) -> FieldMap | None:
    if "spread" not in posterior.samples:
        return None
    spread = float(np.median(posterior.samples["spread"]))
    share = float(np.median(posterior.samples.get("lasting_share", np.zeros(1))))
    return map_field(tracks(posterior), spread, share)


def trace_fits(settings: CellSettings, observation: Observation) -> pd.DataFrame:
    """Each track's sizes beside its fit, which follows the focus's wander but not its shake."""
    traces, geometry = Traces.of(observation.table), Geometry.of(settings)
    binned = Binned.of(traces)
    guess = first_guess(binned, observation.setting, geometry)
    fit = fit_traces(binned, guess, geometry)
    status, best = summarise_fit(observation, traces, guess, fit).tracks.status, fit.best
    wander_s = np.interp(traces.time_s, binned.bins.time_s, fit.wander_s)
    depth_s = best.course(traces.time_s, guess).depth_s + best.start_depth_s + wander_s
    gain_px_s = guess.gain_px_s * (best.shared[GAIN] + best.gain[:, None])
    fit_px = gain_px_s * geometry.response(depth_s, best.shared[BENDS])[0]
    fit_px += np.nanmean(traces.size_px - fit_px, axis=1, keepdims=True)
    row, column = np.nonzero(np.isfinite(traces.size_px))
    return pd.DataFrame(
        {
            "particle": traces.particle[row],
            "time_s": traces.time_s[column],
            "size_px": traces.size_px[row, column] + traces.mean_px[row],
            "fit_px": fit_px[row, column] + traces.mean_px[row],
            "status": np.array(STATUSES)[status[row]],
        }
    )
