"""What the next velocity may be, and what it would tell: of everything, the count or one planet."""

import numpy as np

from levitune.base.values import Arrays, Floats, Mask
from levitune.bayes.contract import Posterior
from levitune.bayes.information import BITS_PER_NAT, entropy_information
from levitune.orbits.curves import Curves
from levitune.orbits.settings import COUNT_NAMES, Schedule

_IN_DOUBT = 0.002
_FEWEST_DRAWS = 20  # of a count, for it to be told from the others
_TIMES_AT_ONCE = 500
_BAND = {"predicted_q05": 0.05, "predicted_median": 0.5, "predicted_q95": 0.95}
_PHASES = np.arange(-3, 4) / 7


class Forecast:
    def __init__(self, posterior: Posterior, schedule: Schedule) -> None:
        detail, findings, self._schedule = posterior.detail, posterior.findings, schedule
        self._curves, self._fewer = (Curves.stored_in(detail, name) for name in ("planet", "flat"))
        self._shown, odds = max(len(findings.planets), 1), findings.hypotheses
        self._share = odds["planet"] - sum(odds[name] for name in COUNT_NAMES[1 : self._shown])
        self._instrument = int(detail["latest_instrument"][0])
        times = detail["observed_time_d"]
        self.latest_d = float(times.max()) if len(times) else schedule.setup_d[0]
        periods = np.median(self._curves.period_d[: self._shown], axis=1)
        aim = schedule.aim_planet or 0
        self.shortest_d = float(periods.min())
        self.period_d = float(periods[aim - 1] if 0 < aim <= self._shown else periods.max())
        """The one that says how far ahead to look."""

    def weigh(self, time_d: Floats, surcharge: Floats | float = 0.0) -> Arrays:
        """One row for each time and exposure."""
        wait = surcharge + self._schedule.cost_per_day * np.maximum(time_d - self.latest_d, 0)
        parts = [slice(at, at + _TIMES_AT_ONCE) for at in range(0, len(time_d), _TIMES_AT_ONCE)]
        return stacked([row for part in parts for row in self._weigh(time_d[part], wait[part])])

    def _weigh(self, time_d: Floats, surcharge: Floats) -> list[Arrays]:
        aim, draws = self._schedule.aim_planet, self._curves.draws
        listed = mixed = self._foreseen(self._curves, time_d)
        counts = [(own.mean(), listed[..., own]) for own in _by_count(self._curves)]
        if self._share < 1 - _IN_DOUBT:
            fewer, kept = self._foreseen(self._fewer, time_d), round(self._share * draws)
            mixed = np.dstack([_thinned(listed, kept), _thinned(fewer, draws - kept)])
            counts = [(self._share * share, own) for share, own in counts if kept]
            counts.append((1 - self._share, fewer))
        band = np.sort(mixed[0], axis=1)[:, [int(q * draws) for q in _BAND.values()]]
        aimed_at = self._owed_to(aim - 1, time_d, listed) if aim and aim <= self._shown else None
        rows = []
        for exposure in self._schedule.exposures:
            noise, cost = exposure.noise_m_s, exposure.cost + surcharge
            bits, detection = _bits(mixed, noise), 0 * time_d
            if len(counts) > 1:
                # By the chain rule, what is not about any count's parameters is about which holds.
                within = sum(share * _bits(own, noise) for share, own in counts)
                detection = np.maximum(bits - within, 0)
            row = {"expected_bits": bits, "detection_bits": detection}
            if aimed_at is not None:
                row["aimed_bits"] = _bits(aimed_at, noise)
            elif aim and len(counts) > 1:
                row["aimed_bits"] = detection
            rows.append(
                {
                    "time_d": time_d,
                    "noise_m_s": np.full(len(time_d), noise),
                    **row,
                    "cost": cost,
                    "bits_per_cost": row.get("aimed_bits", bits) / cost,
                    **dict(zip(_BAND, band.T, strict=True)),
                }
            )
        return rows

    def _foreseen(self, curves: Curves, time_d: Floats) -> Floats:
        """The velocity and the jitter, in shape (2, times, draws)."""
        velocity = curves.signal_m_s(time_d) + curves.offset_m_s[self._instrument]
        return np.array(np.broadcast_arrays(velocity, curves.jitter_m_s[self._instrument]))

    def _owed_to(self, planet: int, time_d: Floats, foreseen: Floats) -> Floats:
        """The velocity to expect if one planet's orbit were known, and all that would stay unknown.

        The rest of the velocity is regressed on that orbit, and what remains counts as noise.
        """
        curves = self._curves
        own, period_d = curves.planet_m_s(planet, time_d), curves.period_d[planet]
        shape = curves.planet_m_s(planet, curves.trend[0, 0] + np.median(period_d) * _PHASES)
        orbit = np.vstack([1 / period_d, curves.eccentricity[planet], shape])
        directions = np.linalg.qr(np.vstack([np.ones(curves.draws), _centred(orbit)]).T)[0]
        rest, further = (x - x @ directions @ directions.T for x in (foreseen[0] - own, own))
        slope = np.sum(rest * further, axis=1) / np.maximum(np.sum(further**2, axis=1), 1e-300)
        rest -= slope[:, None] * further
        # A rare draw with a wild forecast hides little, so the scatter is that of the bulk.
        low, high = np.quantile(rest, [0.16, 0.84], axis=1, keepdims=True)
        unknown = np.hypot((high - low) / 2, np.median(foreseen[1, 0]))
        return np.array(np.broadcast_arrays(foreseen[0] - rest, unknown))


def stacked(tables: list[Arrays]) -> Arrays:
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def _centred(rows: Floats) -> Floats:
    return np.asarray(rows - rows.mean(axis=1, keepdims=True))


def _by_count(curves: Curves) -> list[Mask]:
    counts = np.minimum(curves.counts, np.sort(curves.counts)[-_FEWEST_DRAWS])
    return [counts == count for count in np.unique(counts)]


def _bits(foreseen: Floats, noise_m_s: float) -> Floats:
    return BITS_PER_NAT * entropy_information(foreseen[0], np.sqrt(noise_m_s**2 + foreseen[1] ** 2))


def _thinned(foreseen: Floats, count: int) -> Floats:
    """Draws at even quantiles of each time's velocity, so that a few can stand for all."""
    ranks = ((np.arange(count) + 0.5) * foreseen.shape[2] / max(count, 1)).astype(int)
    return np.take_along_axis(foreseen, np.argsort(foreseen[:1], axis=2)[..., ranks], axis=2)
