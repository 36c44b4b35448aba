"""Inference and design for radial velocities: set-up, detection and estimation in one loop."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from pydantic import JsonValue

from levitune.base.values import Arrays, Floats, Mask
from levitune.bayes.contract import Findings, Observation, Posterior, Proposal, Unusable, estimates
from levitune.orbits.checks import check_periods, check_scatter
from levitune.orbits.curves import PARAMETERS, Curves
from levitune.orbits.elements import prefix, quantities
from levitune.orbits.forecast import Forecast
from levitune.orbits.free_geometry import FreeGeometry
from levitune.orbits.known_geometry import KnownGeometry
from levitune.orbits.modes import central_draws
from levitune.orbits.notes import bad_point_notes, star_notes
from levitune.orbits.schedule import choose_time, proposal_at
from levitune.orbits.settings import OrbitSettings
from levitune.orbits.setup import setup_times
from levitune.orbits.system import KEPT_DRAWS, System
from levitune.orbits.velocities import Velocities

_COMPARED_DRAWS = 200
_COMPARED_CELLS = 1_000_000  # rows × draws
_SETUP_CURVE_POINTS = 200


class OrbitScience:
    def __init__(self, settings: OrbitSettings) -> None:
        self.settings, self.model, self.schedule = settings, settings.orbit, settings.schedule
        known = self.model.geometry
        self._geometry = KnownGeometry(self.model, known) if known else FreeGeometry(self.model)

    @cached_property
    def setup_d(self) -> Floats:
        known = self.model.geometry is not None
        return setup_times(self.schedule, self._geometry.setup_signals, known_offset=known)

    def summarise(self, observation: Observation) -> Velocities:
        data = Velocities.of(observation)
        if not (len(data.time_d) and np.isfinite(data[:3]).all() and (data.sd_m_s > 0).all()):
            raise Unusable("a velocity needs a finite time and value, and a positive uncertainty")
        return data

    def infer(self, summaries: Sequence[Velocities], rng: np.random.Generator) -> Posterior:
        data = Velocities.joined(summaries)
        if not summaries:
            return self._describe(self._geometry.prior(rng), data, 0, rng)
        system, residuals, scans, *_ = solved = self._geometry.solve(data, rng)
        posterior = self._describe(system, data, len(summaries), rng)
        best = listed = self._best_draw(system.curves, system.shown, data)
        if not system.found:
            # A planet that is only supposed can pass through a bad point, and fits noise.
            listed = self._best_draw(system.fewer, 0, data)
            best = best if system.hypotheses["planet"] > 0.5 else listed
        bad = np.broadcast_to(system.bad > 0.5, len(data.time_d))
        residual, sd = (column[:, 0] for column in best.misfit(data))
        ends = np.cumsum([len(each.time_d) for each in summaries])[:-1]
        judged = {
            "checks": [
                check_periods(
                    system.curves.period_d[: system.shown], data.span_d, self.model.period_d
                ),
                residuals,
                check_scatter(data.time_d, residual / sd, system.bad),
            ],
            "experiments": list(map(_record, summaries, np.split(bad, ends))),
            "notes": [
                *star_notes(solved, posterior.samples, data, self.settings),
                *bad_point_notes(data.time_d, listed.misfit(data)[0][:, 0], bad),
            ],
            "latest_log_likelihood": self._mean_fit(system, summaries[-1]),
        }
        detail = posterior.detail | scans | best.stored_as("best") | {"bad_probability": system.bad}
        return Posterior(posterior.findings.model_copy(update=judged), posterior.samples, detail)

    def design(self, posterior: Posterior, rng: np.random.Generator) -> Proposal:
        forecast = Forecast(posterior, self.schedule)
        completed = int(posterior.detail["completed"][0])
        if completed >= self.schedule.setup_observations:
            return choose_time(forecast, self.schedule)
        planned = self.setup_d[completed]
        others = np.linspace(*self.schedule.setup_d, _SETUP_CURVE_POINTS)
        utility = forecast.weigh(np.union1d(others, [planned]))
        return proposal_at(utility, np.flatnonzero(utility["time_d"] == planned))

    def _describe(
        self, system: System, data: Velocities, completed: int, rng: np.random.Generator
    ) -> Posterior:
        samples = quantities(system, self.model, data.time_d, rng)
        found = estimates(samples)
        planets = [{n: found[prefix(k) + n] for n in PARAMETERS} for k in range(system.shown)]
        findings = Findings(
            parameters=planets[0],
            derived={name: each for name, each in found.items() if name not in PARAMETERS},
            planets=planets[: system.found],
            log_evidence=system.log_evidence,
            log_evidence_sd=system.log_evidence_sd,
            hypotheses=system.hypotheses,
            model_version=1 if self.model.geometry else 2,
        )
        detail: Arrays = {
            **system.curves.take(slice(KEPT_DRAWS)).stored_as("planet"),
            **system.fewer.stored_as("flat"),
            "observed_time_d": data.time_d,
            "latest_instrument": np.array([_latest_instrument(data)]),
            "completed": np.array([completed]),
        }
        return Posterior(findings, samples, detail)

    def _best_draw(self, curves: Curves, planets: int, data: Velocities) -> Curves:
        """The best fit near the likeliest periods, of those there with the fewest other planets."""
        central = central_draws(curves.period_d[:planets], data.span_d, curves.draws)
        counts = curves.counts[central]
        some = curves.take(central[counts == counts.min()][: _few(data)])
        return some.take([int(np.argmax(some.log_likelihood(data, self._geometry.bad_share)))])

    def _mean_fit(self, system: System, data: Velocities) -> float:
        fewer, more = (
            curves.take(slice(_few(data))).log_likelihood(data, self._geometry.bad_share).mean()
            for curves in (system.fewer, system.curves)
        )
        return float(more + system.shares[: system.shown].sum() * (fewer - more))


def _few(data: Velocities) -> int:
    return min(_COMPARED_DRAWS, _COMPARED_CELLS // len(data.time_d))


def _latest_instrument(data: Velocities) -> int:
    return int(data.instrument[np.argmax(data.time_d)]) if len(data.time_d) else 0


def _record(data: Velocities, bad: Mask) -> dict[str, JsonValue]:
    record: dict[str, JsonValue] = {"points": len(data.time_d), "span_d": data.span_d}
    if len(data.time_d) == 1:
        record = {"velocity_m_s": float(data.velocity_m_s[0])}
    return record | ({"bad_times_d": data.time_d[bad].tolist()} if bad.any() else {})
