"""When to observe next: maximum-entropy sampling, per unit of cost."""

import numpy as np
from numpy.typing import NDArray

from levitune.base.values import Arrays, Floats
from levitune.bayes.contract import Proposal
from levitune.orbits.forecast import Forecast, stacked
from levitune.orbits.settings import Night, Schedule

_TIMES = 600
_CLOSER_LOOKS = 8
_CLOSER = np.linspace(-0.9, 0.9, 10)  # in steps, which each look makes five times as fine
_MOST_LOOKS, _MOST_FILLS = 4, 12
_STEPS_PER_ORBIT = 30
_SHORTEST_WAIT_D = 0.02
_HORIZON_PERIODS = 1.5
_HORIZON_D = (30.0, 3650.0)

ORBITS_NEARBY = 2
"""Of the fastest planet. So far on each side of the best time, the utility is resolved."""


def choose_time(forecast: Forecast, schedule: Schedule) -> Proposal:
    start, end, surcharge = _open_spans(forecast, schedule)
    step = max(float(np.sum(end - start)) / _TIMES, 1e-6)
    fine = forecast.shortest_d / _STEPS_PER_ORBIT
    counts = np.ceil((end - start) / step).astype(int) + 1
    time_d = np.concatenate([np.linspace(*each) for each in zip(start, end, counts, strict=True)])
    utility = forecast.weigh(time_d, np.repeat(surcharge, counts))

    def best_d(count: int) -> Floats:
        return np.asarray(utility["time_d"][np.argsort(-utility["bits_per_cost"])[:count], None])

    def with_times(wanted_d: Floats) -> Arrays:
        near = np.setdiff1d(wanted_d, utility["time_d"])[:, None]
        extra = np.where((near >= start) & (near <= end), surcharge, np.inf).min(axis=1)
        if not (inside := np.isfinite(extra)).any():
            return utility
        return stacked([utility, forecast.weigh(near[inside, 0], extra[inside])])

    # The best time is often a periastron passage, or a whole orbit, that is shorter than the step.
    for look in range(_MOST_LOOKS):
        utility = with_times(best_d(_CLOSER_LOOKS) + step / 5**look * _CLOSER)
        if step / 5 ** (look + 1) < fine:
            break
    # Filling in the times around the best may show a better one, which then needs the same.
    reach = ORBITS_NEARBY * _STEPS_PER_ORBIT
    for _ in range(_MOST_FILLS if step > 2 * fine else 0):
        before = utility
        utility = with_times(fine * (np.round(best_d(1) / fine) + np.arange(-reach, reach + 1)))
        if utility is before:
            break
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
