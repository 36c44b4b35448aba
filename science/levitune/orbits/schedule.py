"""When to observe next: maximum-entropy sampling, per unit of cost."""

import numpy as np
from numpy.typing import NDArray

from levitune.base.values import Arrays, Floats
from levitune.bayes.contract import Posterior, Proposal
from levitune.bayes.information import BITS_PER_NAT, entropy_information
from levitune.orbits.settings import Night, Schedule
from levitune.orbits.velocities import Curves

_TIMES = 800
_CLOSER_LOOKS = 8
_SHORTEST_WAIT_D = 0.02
_HORIZON_PERIODS = 1.5
_HORIZON_D = (30.0, 3650.0)
_IN_DOUBT = 0.002
_BAND = {"predicted_q05": 0.05, "predicted_median": 0.5, "predicted_q95": 0.95}


class Forecast:
    """What the next velocity may be, with and without a planet, and what it would tell."""

    def __init__(self, posterior: Posterior, schedule: Schedule) -> None:
        detail, self._schedule = posterior.detail, schedule
        self._planet, self._flat = (Curves.stored_in(detail, each) for each in ("planet", "flat"))
        self._share = posterior.findings.hypotheses.get("planet", 1.0)
        self._instrument = int(detail["latest_instrument"][0])
        times = detail["observed_time_d"]
        self.latest_d = float(times.max()) if len(times) else schedule.setup_d[0]
        self.period_d = float(np.median(self._planet.period_d))

    def weigh(self, time_d: Floats, surcharge: Floats | float = 0.0) -> Arrays:
        """One row for each time and exposure."""
        planet, flat = (self._foreseen(curves, time_d) for curves in (self._planet, self._flat))
        count, in_doubt = planet.shape[2], _IN_DOUBT < self._share < 1 - _IN_DOUBT
        mixed = planet if self._share > 0.5 else flat
        if in_doubt:
            kept = round(self._share * count)
            mixed = np.dstack([_thinned(planet, kept), _thinned(flat, count - kept)])
        band = np.sort(mixed[0], axis=1)[:, [int(q * count) for q in _BAND.values()]]
        wait = self._schedule.cost_per_day * np.maximum(time_d - self.latest_d, 0)
        rows = []
        for exposure in self._schedule.exposures:
            noise = exposure.noise_m_s
            nats, detection = _nats(mixed, noise), 0 * time_d
            if in_doubt:
                # By the chain rule, what is not about either one's parameters is about which holds.
                within = self._share * _nats(planet, noise)
                without = (1 - self._share) * _nats(flat[:, :1], noise)
                detection = np.maximum(nats - within - without, 0)
            cost = exposure.cost + surcharge + wait
            rows.append(
                {
                    "time_d": time_d,
                    "noise_m_s": np.full(len(time_d), noise),
                    "expected_bits": nats * BITS_PER_NAT,
                    "detection_bits": detection * BITS_PER_NAT,
                    "cost": cost,
                    "bits_per_cost": nats * BITS_PER_NAT / cost,
                    **dict(zip(_BAND, band.T, strict=True)),
                }
            )
        return _stacked(rows)

    def _foreseen(self, curves: Curves, time_d: Floats) -> Floats:
        """The velocity and the jitter, in shape (2, times, draws)."""
        velocity = curves.signal_m_s(time_d) + curves.offset_m_s[self._instrument]
        return np.array(np.broadcast_arrays(velocity, curves.jitter_m_s[self._instrument]))


def _nats(foreseen: Floats, noise_m_s: float) -> Floats:
    return entropy_information(foreseen[0], np.sqrt(noise_m_s**2 + foreseen[1] ** 2))


def _thinned(foreseen: Floats, count: int) -> Floats:
    """Draws at even quantiles of each time's velocity, so that a few can stand for all."""
    ranks = ((np.arange(count) + 0.5) * foreseen.shape[2] / count).astype(int)
    return np.take_along_axis(foreseen, np.argsort(foreseen[:1], axis=2)[..., ranks], axis=2)


def choose_time(forecast: Forecast, schedule: Schedule) -> Proposal:
    start, end, surcharge = _open_spans(forecast, schedule)
    step = max(float(np.sum(end - start)) / _TIMES, 1e-6)
    counts = np.ceil((end - start) / step).astype(int) + 1
    span = np.repeat(np.arange(len(start)), counts)
    time_d = np.concatenate([np.linspace(*each) for each in zip(start, end, counts, strict=True)])
    coarse = forecast.weigh(time_d, surcharge[span])
    # The best time is often a periastron passage that is shorter than the step.
    best = np.argsort(-coarse["bits_per_cost"])[:_CLOSER_LOOKS] % len(time_d)
    near, span = time_d[best, None] + step * np.linspace(-0.9, 0.9, 10), span[best, None]
    inside = (near >= start[span]) & (near <= end[span])
    closer = forecast.weigh(near[inside], np.broadcast_to(surcharge[span], near.shape)[inside])
    utility = _stacked([coarse, closer])
    return proposal_at(utility, np.arange(len(utility["time_d"])))


def proposal_at(utility: Arrays, rows: NDArray[np.intp]) -> Proposal:
    """The best of these rows. The table comes back in order of time."""
    best = rows[np.argmax(utility["bits_per_cost"][rows])]
    setting = {name: float(utility[name][best]) for name in ("time_d", "noise_m_s")}
    order = np.argsort(utility["time_d"], kind="stable")
    ordered = {name: column[order] for name, column in utility.items()}
    return Proposal(setting, float(utility["expected_bits"][best]), ordered)


def best_times(utility: Arrays, count: int = 5) -> list[dict[str, float]]:
    """Alternatives for the next observation, best first and well apart."""
    time_d, score = utility["time_d"], utility["bits_per_cost"].copy()
    found: list[dict[str, float]] = []
    while len(found) < count and np.isfinite(score).any():
        best = int(np.argmax(score))
        found.append({name: float(column[best]) for name, column in utility.items()})
        score[np.abs(time_d - time_d[best]) <= np.ptp(time_d) / 25] = -np.inf
    return found


def _open_spans(forecast: Forecast, schedule: Schedule) -> Floats:
    """The starts, ends and surcharges of the spans of time that can still be chosen."""
    nights = schedule.available
    if schedule.in_order:
        earliest = forecast.latest_d + _SHORTEST_WAIT_D
        horizon = schedule.horizon_d or np.clip(_HORIZON_PERIODS * forecast.period_d, *_HORIZON_D)
        ahead = [night for night in nights if night.end_d >= earliest]
        if nights and not ahead:
            # All that is left is another exposure on the last night.
            last = max(nights, key=lambda night: night.end_d)
            return np.array([[max(last.end_d, forecast.latest_d)]] * 2 + [[last.cost]])
        nights = ahead or [Night(start_d=earliest, end_d=earliest + horizon)]
        earliest = max(earliest, min(night.start_d for night in nights))
        spans = np.array([(night.start_d, night.end_d, night.cost) for night in nights]).T
        spans = spans[:, spans[0] <= earliest + horizon]
        spans[:2] = np.clip(spans[:2], earliest, earliest + horizon)
        return spans
    return np.array([(night.start_d, night.end_d, night.cost) for night in nights]).T


def _stacked(tables: list[Arrays]) -> Arrays:
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
