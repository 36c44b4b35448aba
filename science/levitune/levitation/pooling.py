"""What a run's experiments share: the size response, the speed, the node's slope and the focus.

These enter each experiment's likelihood linearly, so they are integrated out here, once, and leave
the measured rates with errors that are partly common to all.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from levitune.base.values import Floats, Indices, Mask
from levitune.levitation import conditions
from levitune.levitation.geometry import Geometry
from levitune.levitation.reduce import focus, priors
from levitune.levitation.reduce.limits import Limit
from levitune.levitation.reduce.rate_likelihood import RateLikelihood
from levitune.levitation.reduce.summary import Summary
from levitune.levitation.settings import CellSettings
from levitune.levitation.size_response import TERMS
from levitune.resonance.measurements import AT_MOST, EXPONENT, MEASURED, Measurements

# The run's unknowns. An experiment's own x has the node in place of the first two.
_NODE_SLOPE, _NODE_AT_CENTRE, _SPEED = range(3)
_BENDS = slice(3, 3 + TERMS)

# The sd of the response's curvature and of its knots: well out of focus, nearer, and on the node.
_BEND_SCALES = np.array([[1.2, 0.5], [2.0, 1.5], [5.0, 6.0]])
_BEND_SCALE_PRIOR = np.array([0.6, 0.3, 0.1])
_STALE_PRIOR = 0.1
_CALIBRATED_BEND_SD = 0.1  # what a focus reset by hand does to a calibrated curve
_OWN_BEND_SD = 0.05
_FOCUS_SD_UM = 2.5  # between experiments
_NODE_SD_UM = 0.5  # about its straight line
_HOLD_SHARE = 0.25  # of the strongest rate: that of a hold that is stepped or off the peak
_DISTURBED = 0.02  # the chance that an experiment's focus wanders more than the run's
_SHARED_ERRORS = 2
_PASSES = 4


@dataclass(frozen=True)
class Pooled:
    measurements: Measurements
    wander_um: float
    bends: Floats
    bends_covariance: Floats
    stale_chance: float
    """That the size response is no longer the calibrated one."""
    node_sd_s: float
    """For a probe in the tails."""


def pool(
    summaries: Sequence[Summary],
    settings: CellSettings,
    geometry: Geometry,
    reference_vpp: float | None = None,
) -> Pooled:
    """The curve will be that at `reference_vpp`; by default, at the largest amplitude."""
    count = len(summaries)
    kind, log_rate, variance = np.full(count, MEASURED), np.zeros(count), np.zeros(count)
    for index, summary in enumerate(summaries):
        if isinstance(limit := summary.rate, Limit):
            kind[index], log_rate[index], variance[index] = (
                limit.side,
                limit.log_rate,
                limit.variance,
            )
    measured = np.flatnonzero(kind == MEASURED)
    run_level, levels = _wander_levels(summaries)
    wander_um = float(focus.WANDERS_UM[run_level])
    each = [s.rate for s in summaries if isinstance(s.rate, RateLikelihood)]
    rates = RateLikelihood.stack(each, levels[measured])
    frequency_hz = np.array([summary.setting["frequency_hz"] for summary in summaries])
    drive = conditions.log_drives(summaries, conditions.reference_vpp(reference_vpp, summaries))
    seen_per_s = [s.rate_per_s for s in summaries] / np.exp(EXPONENT.mean * drive)
    seen_per_s = seen_per_s[kind != AT_MOST]
    run = _Run(
        settings,
        geometry,
        max(seen_per_s, default=settings.prior.peak_rate_per_s.median),
        wander_um,
    )
    known = np.array([s.guess.release_known for s in summaries], dtype=np.bool_)[measured]
    log_rate[measured], variance[measured], errors = run.integrate(
        rates, frequency_hz[measured], known, drive[measured]
    )

    # Only the largest of the shared errors stay shared. The rest go on the diagonal.
    loadings = np.zeros((count, _SHARED_ERRORS))
    weighed = errors / np.sqrt(variance[measured] + 0.05**2)[:, None]
    loadings[measured] = errors @ np.linalg.eigh(weighed.T @ weighed)[1][:, -_SHARED_ERRORS:]
    variance[measured] += np.maximum((errors**2).sum(1) - (loadings[measured] ** 2).sum(1), 0)
    deviations = tuple(summary.deviations for summary in summaries)
    time_s = conditions.times_s(summaries)
    return Pooled(
        measurements=Measurements(
            frequency_hz, kind, log_rate, variance, loadings, deviations, time_s, drive
        ),
        wander_um=wander_um,
        bends=run.mean[_BENDS],
        bends_covariance=run.covariance[_BENDS, _BENDS],
        stale_chance=1 - float(run.scale_chance[0]) if geometry.calibration_sd is not None else 0.0,
        node_sd_s=math.hypot(run.shortfall_s, math.sqrt(run.covariance[0, 0]) / 4),
    )


def _wander_levels(summaries: Sequence[Summary]) -> tuple[int, Indices]:
    """The most probable wander of the run, and of each experiment: one may have been knocked."""
    count = len(focus.WANDERS_UM)
    log_likelihood = np.array([s.wander_log_likelihood for s in summaries]).reshape(-1, count)
    # Without a fall the gain is only a guess, and so is any length that the sizes imply.
    trusted = np.array([s.guess.falls for s in summaries], dtype=bool)
    chance = (1 - _DISTURBED) * np.eye(count) + _DISTURBED / count * np.tri(count).T
    likelihood = np.exp(log_likelihood) + 1e-300
    by_run = np.log(likelihood[trusted] @ chance.T).sum(axis=0)
    run = int((by_run + focus.log_prior(focus.WANDERS_UM)).argmax())
    own = np.where(trusted[:, None], chance[run], np.exp(focus.log_prior(focus.WANDERS_UM)))
    return run, (likelihood * own).argmax(axis=1)


class _Run:
    """x = centre + design · (the run's unknowns) + own · (the experiment's standard normals)."""

    def __init__(
        self, settings: CellSettings, geometry: Geometry, strongest_per_s: float, wander_um: float
    ) -> None:
        self._geometry, self._band_hz = geometry, settings.search.band_hz
        # A hold of rate λ leaves tracers 1/λ below the node.
        self.shortfall_s = min(1 / (_HOLD_SHARE * strongest_per_s), geometry.usual_fall_s / 2)
        # The node stays a quarter wavelength from the reflector, which may be above or below.
        quarter_um = 0.25e6 * settings.fluid.sound_speed_m_s / np.array(self._band_hz)
        travel_s = 1.2 * geometry.s_per_um * min(-np.diff(quarter_um)[0], quarter_um.mean() / 2)
        scales, chance = _BEND_SCALES, _BEND_SCALE_PRIOR
        if geometry.calibration_sd is not None:
            calibrated = math.hypot(geometry.calibration_sd, _CALIBRATED_BEND_SD)
            scales = np.r_[[[calibrated] * 2], scales]
            chance = np.r_[1 - _STALE_PRIOR, _STALE_PRIOR * chance]
        fixed = [travel_s, travel_s / math.sqrt(12), geometry.speed_log_sd]
        covariances = np.array(
            [np.diag([*fixed, whole] + [knot] * (TERMS - 1)) ** 2 for whole, knot in scales]
        )
        if geometry.calibration_sd is not None:
            # The focus wandered during the calibration's one fall too, and that bent its curve.
            wander_s = wander_um * geometry.s_per_um
            covariances[0, _BENDS, _BENDS] += wander_s**2 * geometry.response.bends_by_wander()
            moved = geometry.response.by_shift(np.zeros(TERMS)) * _FOCUS_SD_UM * geometry.s_per_um
            covariances[0, _BENDS, _BENDS] += 2 * np.outer(moved, moved)  # then, and now
        self._prior_precision = np.linalg.inv(covariances)
        self._prior_volume = np.linalg.slogdet(covariances)[1]
        self._scale_prior = self.scale_chance = chance
        self.mean = np.zeros(_BENDS.stop)
        self.covariance = np.tensordot(chance, covariances, 1)

    def integrate(
        self, measured: RateLikelihood, frequency_hz: Floats, release_known: Mask, log_drive: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """Each ln λ, its own variance, and its loadings on the errors of the run's unknowns."""
        count, size = measured.score.shape
        design = np.tile(np.eye(size, size + 1, 1), (count, 1, 1))
        design[:, 0, _NODE_SLOPE] = (frequency_hz - np.mean(self._band_hz)) / np.ptp(self._band_hz)
        # A weaker probe may have had a weaker hold too.
        shortfall_s = self.shortfall_s / np.exp(EXPONENT.mean * np.minimum(log_drive, 0))
        shortfall_s = np.minimum(shortfall_s, self._geometry.usual_fall_s / 2)
        scale_s = np.where(release_known, shortfall_s, priors.node_s(self._geometry)[1])
        centre = np.zeros((count, size))
        centre[:, 0] = -shortfall_s / 2
        widening, node_s = np.ones((count, 2)), measured.node_s
        for _ in range(_PASSES):
            rates = measured.near_node(node_s)
            by_shift = self._geometry.response.by_shift(self.mean[_BENDS])
            centre[:, 2:] = np.outer(shortfall_s / 2 - measured.start_depth_s, by_shift)
            own = self._own(widening, scale_s, by_shift)
            scatter = own @ own.mT
            follow = np.linalg.inv(np.eye(size) + scatter @ rates.precision)
            surprise = rates.score - np.einsum("eab,eb->ea", rates.precision, centre)
            reach = follow @ design
            self._update(
                (design.mT @ rates.precision @ reach).sum(axis=0),
                np.einsum("eab,ea->b", reach, surprise),
            )
            x = centre + reach @ self.mean + np.einsum("eab,eb->ea", follow @ scatter, surprise)
            node_s = x[:, 0]
            pull = rates.score - np.einsum("eab,eb->ea", rates.precision, x)
            squares = np.einsum("eab,ea->eb", own, pull) ** 2
            widening = priors.student_widening(
                widening * np.column_stack([squares[:, 0], squares[:, -TERMS:].sum(axis=1)])
            )
        variance = np.einsum("ea,eab,eb->e", rates.slope, follow @ scatter, rates.slope)
        errors = np.einsum("ea,eab->eb", rates.slope, reach) @ np.linalg.cholesky(self.covariance)
        return rates.log_rate + (rates.slope * x).sum(axis=1), rates.variance + variance, errors

    def _own(self, widening: Floats, scale_s: Floats, by_shift: Floats) -> Floats:
        """Columns: the hold's shortfall, the focus, the node's own departure, and the bends'."""
        geometry, (shortfall, response) = self._geometry, np.sqrt(widening.T)
        shortfall_s = shortfall * scale_s
        own = np.zeros((len(widening), 2 + TERMS, 3 + TERMS))
        own[:, :, 0] = np.outer(shortfall_s, np.r_[-1, 0, by_shift])
        own[:, 2:, 1] = by_shift * _FOCUS_SD_UM * geometry.s_per_um
        own[:, 0, 2] = _NODE_SD_UM * geometry.s_per_um
        # A deeper start meets a part of the response that the other experiments do not show.
        bend_sd = response * np.hypot(_OWN_BEND_SD, shortfall_s / geometry.usual_fall_s)
        own[:, 2:, 3:] = np.multiply.outer(bend_sd, np.eye(TERMS))
        return own

    def _update(self, precision: Floats, score: Floats) -> None:
        """The posterior of the run's unknowns, with the scale of the bends summed over."""
        covariances = np.linalg.inv(precision + self._prior_precision)
        means = covariances @ score
        evidence = 0.5 * (means @ score + np.linalg.slogdet(covariances)[1] - self._prior_volume)
        chance = self._scale_prior * np.exp(evidence - evidence.max())
        self.scale_chance = chance = chance / chance.sum()
        self.mean = chance @ means
        apart = means - self.mean
        self.covariance = np.tensordot(chance, covariances, 1) + (apart.T * chance) @ apart
