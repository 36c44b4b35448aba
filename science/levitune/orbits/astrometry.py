"""An orbit from positions on the sky, with parallax and proper motion."""

import math
from typing import NamedTuple

import numpy as np

from levitune.base.errors import InputError
from levitune.base.values import Arrays, Floats, Indices
from levitune.bayes.contract import Findings, Posterior, estimates
from levitune.bayes.priors import LogNormal, LogUniform
from levitune.bayes.smc import resample
from levitune.orbits.checks import check_other_signal, check_periods, check_scatter
from levitune.orbits.elements import periastron_time_d, unwrapped
from levitune.orbits.search.counts import CountSearch
from levitune.orbits.series import OrbitPrior, Series

_YEAR_D = 365.25
_FIXED = (
    "east_mas",
    "north_mas",
    "proper_motion_east_mas_yr",
    "proper_motion_north_mas_yr",
    "parallax_mas",
)
_FIXED_SD_MAS = 1e4
_AMPLITUDE_IN_SD = (0.1, 1e5)
_JITTER_IN_SD = 0.3
_MOST_WEIGHT = 300.0


class Positions(NamedTuple):
    """The last three have shape (2, n): east (right ascension × cos declination), then north."""

    time_d: Floats
    offset_mas: Floats
    sd_mas: Floats
    parallax_factor: Floats


def parallax_factors(time_jd: Floats, ra_deg: float, dec_deg: float) -> Floats:
    """The shift of a star with unit parallax, east and north, as seen from the Earth's centre."""
    try:
        import erfa
    except ImportError:
        raise InputError(
            "give the parallax factors, or install levitune[astrometry] to have them computed"
        ) from None
    if not np.all(np.abs(time_jd - erfa.DJ00) < 100 * _YEAR_D):
        raise InputError("parallax factors need full Julian dates, between 1900 and 2100")
    x, y, z = erfa.epv00(time_jd, 0.0)[1]["p"].T
    ra, dec = math.radians(ra_deg), math.radians(dec_deg)
    outward = x * math.cos(ra) + y * math.sin(ra)
    return np.array(
        [x * math.sin(ra) - y * math.cos(ra), outward * math.sin(dec) - z * math.cos(dec)]
    )


def infer_astrometry(data: Positions, period_d: LogUniform, rng: np.random.Generator) -> Posterior:
    """The position refers to the mean time of the data. A planet and none are equally likely."""
    epoch_d, noise = float(data.time_d.mean()), float(np.median(data.sd_mas))
    series, guess = _series(data, epoch_d)
    amplitude = LogUniform(low=_AMPLITUDE_IN_SD[0] * noise, high=_AMPLITUDE_IN_SD[1] * noise)
    prior = OrbitPrior(period_d, amplitude, LogNormal(median=_JITTER_IN_SD * noise, log_sd=1.5))
    search = CountSearch(series, prior, np.log([0.5, 0.5]), rng)
    search.run()
    search.refine(1)
    flat, fit = search.fits
    orbits, baseline = fit.orbits, fit.baseline
    draws, log_weight = _isotropic(orbits.rest.orbital[0], rng)
    total = float(np.logaddexp(orbits.log_evidence + log_weight, flat.orbits.log_evidence))
    share = math.exp(orbits.log_evidence + log_weight - total)

    (period,), (eccentricity,), (phase,) = orbits.shapes.take(draws)
    elements = _campbell(orbits.rest.orbital[0][:, draws])
    parameters = {
        "period_d": period,
        "eccentricity": eccentricity,
        **{name: elements.pop(name) for name in ("semi_major_axis_mas", "inclination_deg")},
        **dict(zip(_FIXED, orbits.rest.fixed[:, draws] + guess[:, None], strict=True)),
    }
    derived = elements | {
        "periastron_time_d": periastron_time_d(period, phase, epoch_d),
        "jitter_mas": orbits.rest.jitter[0, draws],
    }
    z = baseline.residual / np.hypot(series.sd, baseline.noise.jitter)
    findings = Findings(
        parameters=estimates(parameters),
        derived=estimates(derived),
        log_evidence=total - math.log(2),
        log_evidence_sd=orbits.log_evidence_sd,
        hypotheses={"planet": share, "no_planet": 1 - share},
        checks=[
            check_periods(period[None], series.span_d, (period_d.low, period_d.high)),
            check_other_signal(baseline),
            check_scatter(series.time_d + epoch_d, z, orbits.bad),
        ],
        notes=[f"The position is that at {epoch_d:.4f} d."],
    )
    return Posterior(findings, parameters | derived)


def _series(data: Positions, epoch_d: float) -> tuple[Series, Floats]:
    """The east rows and then the north rows, less a first guess at the star's own motion."""
    time_d = np.tile(data.time_d - epoch_d, 2)
    axis = np.repeat(np.eye(2), len(data.time_d), axis=0)
    fixed = np.column_stack([axis, axis * time_d[:, None] / _YEAR_D, data.parallax_factor.ravel()])
    value = data.offset_mas.ravel()
    guess = np.linalg.lstsq(fixed, value)[0]
    group = np.zeros(len(value), dtype=np.int64)
    rows = (time_d, value - fixed @ guess, data.sd_mas.ravel(), group, fixed)
    return Series(*rows, _FIXED_SD_MAS, loading=axis, velocity=False), guess


def _campbell(thiele_innes: Floats) -> Arrays:
    """Size and orientation. Positions cannot tell the node from the one half a turn away."""
    b, g, a, f = thiele_innes
    forward, backward = (a + g) + 1j * (b - f), (a - g) - 1j * (b + f)
    node = unwrapped(np.angle(forward / backward)) / 2
    return {
        "semi_major_axis_mas": (np.abs(forward) + np.abs(backward)) / 2,
        "inclination_deg": np.degrees(2 * np.arctan(np.sqrt(np.abs(backward / forward)))),
        "node_deg": np.degrees(node),
        "argument_rad": unwrapped(np.angle(forward) - node),
    }


def _isotropic(thiele_innes: Floats, rng: np.random.Generator) -> tuple[Indices, float]:
    """The draws for a prior that favours no orientation, and what that adds to the log evidence.

    Normal amplitudes imply the density (1 − c²) / (1 + c²)² for c = cos i, which shuns face-on
    orbits, where it should be one half.
    """
    inclination = np.radians(_campbell(thiele_innes)["inclination_deg"])
    weights = (1 + np.cos(inclination) ** 2) ** 2 / (2 * np.sin(inclination) ** 2)
    weights = np.minimum(weights, _MOST_WEIGHT * np.median(weights))
    return rng.permutation(resample(weights, len(weights), rng)), math.log(weights.mean())
