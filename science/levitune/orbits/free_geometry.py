"""Whole orbits from radial velocities, with an offset and a jitter for each instrument."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from levitune.base.values import Arrays, Floats
from levitune.bayes.contract import Check
from levitune.bayes.priors import LogUniform
from levitune.orbits.checks import check_other_signal
from levitune.orbits.curves import Curves
from levitune.orbits.fit import DRAWS
from levitune.orbits.kepler import Shapes
from levitune.orbits.likelihood import Completion
from levitune.orbits.search.counts import CountSearch, detected
from levitune.orbits.search.periodogram import Scan, shapes_at
from levitune.orbits.series import OrbitPrior
from levitune.orbits.settings import OrbitModel
from levitune.orbits.system import Solution, System, log_count_prior
from levitune.orbits.velocities import OFFSET_SD_M_S, Velocities

_PERIODOGRAM_POINTS = 1200
_STANDS_OUT = 0.1  # of the odds for one more planet


class Solved(NamedTuple):
    system: System
    residuals: Check
    scans: Arrays
    """Periodograms, for figures."""
    candidates_d: Sequence[float] = ()
    """The periods that stand out for one more planet."""
    stuck: bool = False


def orbit_prior(model: OrbitModel) -> OrbitPrior:
    period, amplitude = (
        LogUniform(low=low, high=high) for low, high in (model.period_d, model.semi_amplitude_m_s)
    )
    return OrbitPrior(period, amplitude, model.jitter_m_s, model.trend, model.bad_point_share)


class FreeGeometry:
    def __init__(self, model: OrbitModel) -> None:
        self._prior, self.bad_share = orbit_prior(model), model.bad_point_share
        self._log_counts = log_count_prior(model.planet_probability, model.max_planets)
        self._instruments = max(len(model.instruments), 1)

    def prior(self, rng: np.random.Generator) -> System:
        counts = range(len(self._log_counts))
        return System.of(
            [Solution(self._draw(n, DRAWS, rng)) for n in counts], self._log_counts, rng
        )

    def setup_signals(self, time_d: Floats, count: int, rng: np.random.Generator) -> Floats:
        """Orbits from the prior, all of one size, since the size does not affect the best times."""
        curves = self._draw(1, count, rng)
        return curves._replace(semi_amplitude_m_s=np.full((1, count), 1e6)).signal_m_s(time_d)

    def solve(self, data: Velocities, rng: np.random.Generator) -> Solved:
        series = data.series()
        search = CountSearch(series, self._prior, self._log_counts, rng)
        search.run()
        search.refine(max(detected(search.log_masses), 1))
        frame = data.epoch_d, series.trend_unit_d, data.medians_m_s
        solutions = [
            Solution(_curves(o.shapes, o.rest, *frame), o.log_evidence, o.log_evidence_sd, o.bad)
            for o in (fit.orbits for fit in search.fits)
        ]
        system = System.of(solutions, self._log_counts, rng)
        likeliest = search.fits[int(np.argmax(system.shares))]
        residuals = check_other_signal(likeliest.baseline, sought=likeliest.next_scan is not None)
        scans, further = _scans(search, solutions[system.found].curves), search.fits[system.found]
        stuck = system.found > 0 and further.stuck and likeliest is further
        return Solved(system, residuals, scans, _candidates(further.next_scan, data.span_d), stuck)

    def _draw(self, planets: int, count: int, rng: np.random.Generator) -> Curves:
        """With no trend, whose prior needs a span of data."""
        prior, each = self._prior, (self._instruments, count)
        scale = rng.choice(prior.scales, (planets, 1, count))
        orbital = scale * rng.standard_normal((planets, 2, count))
        shapes = shapes_at(prior.period_d, rng.random((3, planets, count)))
        offsets = rng.normal(0, OFFSET_SD_M_S, each)
        jitter = prior.jitter.from_normal(rng.standard_normal(each))
        rest = Completion(offsets, orbital, np.zeros((2, count)), jitter, np.zeros(count))
        return _curves(shapes, rest, 0.0, 1.0, np.zeros(self._instruments))


def _candidates(scan: Scan | None, span_d: float) -> list[float]:
    if scan is None:
        return []
    least = scan.log_total + math.log(_STANDS_OUT)
    return [p for p in scan.peaks(3).tolist() if p < span_d and scan.log_peak(p) > least]


def _scans(search: CountSearch, found: Curves) -> Arrays:
    """A row for each planet found, beside the others, and then any for one more."""
    fit = search.fits[len(found.period_d)]
    order = np.argsort(-np.median(found.semi_amplitude_m_s, axis=1))
    scans = [*(fit.planets[k].periodogram.scan for k in order), fit.next_scan]
    thinned = np.array([scan.thinned(_PERIODOGRAM_POINTS) for scan in scans if scan is not None])
    return {"scan_period_d": thinned[0, 0], "scan_log_odds": thinned[:, 1]}


def _curves(
    shapes: Shapes, rest: Completion, epoch_d: float, trend_unit_d: float, medians_m_s: Floats
) -> Curves:
    along, across = rest.orbital.swapaxes(0, 1)
    slope, curvature = rest.trend / [[trend_unit_d], [trend_unit_d**2]]
    return Curves(
        period_d=shapes.period_d,
        eccentricity=shapes.eccentricity,
        semi_amplitude_m_s=np.hypot(along, across),
        argument_rad=np.arctan2(-across, along) % math.tau,
        periastron_time_d=epoch_d - shapes.phase * shapes.period_d,
        offset_m_s=rest.fixed + medians_m_s[:, None],
        jitter_m_s=rest.jitter,
        trend=np.array([np.full(len(slope), epoch_d), slope, curvature]),
    )
