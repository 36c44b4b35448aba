"""Choosing among a user's candidates: all are screened with a few draws, the best with many."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from levitune.base.errors import InputError
from levitune.base.values import Arrays, Floats, Indices
from levitune.bayes.contract import Proposal, Setting
from levitune.bayes.information import BITS_PER_NAT
from levitune.bayes.user_model.calls import Numbers, count_of, row_of, take
from levitune.bayes.user_model.candidates import in_single
from levitune.bayes.user_model.measurements import IMAGINARY
from levitune.bayes.user_model.model import Model

DESIGN_DRAWS = 1000
_FINALISTS_AT_ONCE = 12
_MOST_FINALISTS = 96
_SCREENED = 300  # candidates; any more are first thinned out with fewer draws
_SCREENING_DRAWS = 64
_CELLS_THINNED = 50_000  # candidates × draws
_FEWEST_DRAWS = 5
_ROUNDING = 1e-3  # of the best candidate's information, that single precision may change
_CELLS_TABULATED = 500_000
_FEWEST_TABULATED_DRAWS = 100
_BAND = {"predicted_q05": 0.05, "predicted_median": 0.5, "predicted_q95": 0.95}


@dataclass(frozen=True)
class Designer:
    """For one choice."""

    model: Model
    draws: Arrays
    seed: int
    previous: Setting | None
    expected_sd: float | None

    def choose(self) -> Proposal:
        """The best candidate, without the table of all of them."""
        rows, nats = self._finalists
        best = int(np.argmax(nats / self._costs[rows]))
        return Proposal(row_of(self.model.candidates, rows[best]), nats[best] * BITS_PER_NAT)

    def tabulate(self) -> Proposal:
        """The same choice, with what each candidate is worth and what it would measure."""
        candidates, (rows, known) = self.model.candidates, self._finalists
        count = max(_CELLS_TABULATED // len(self._costs), _FEWEST_TABULATED_DRAWS)
        draws, nats = take(self.draws, slice(count)), np.empty(len(self._costs))
        nats[rows] = known
        if len(others := np.delete(np.arange(len(nats)), rows)):
            nats[others] = self._weigh(take(candidates, others), draws)
        chosen = self.choose()
        table = self._table(candidates, draws, nats, self._costs)
        return Proposal(chosen.setting, chosen.expected_bits, table)

    def appraise(self, setting: Setting) -> Proposal:
        """What one setting is worth, which need not be a candidate."""
        columns = {name: np.array([setting[name]]) for name in self.model.candidates}
        nats, cost = self._weigh(columns, self.draws), self.model.cost_of(setting, self.previous)
        table = self._table(columns, self.draws, nats, np.array([cost]))
        return Proposal(dict(setting), float(nats[0]) * BITS_PER_NAT, table)

    @cached_property
    def _costs(self) -> Floats:
        if self.model.cost is None:
            return np.ones(count_of(self.model.candidates))
        return self.model.cost.of_candidates(self.previous)

    @cached_property
    def _finalists(self) -> tuple[Indices, Floats]:
        """Those weighed in full, and their nats."""
        candidates = self.model.candidates
        if len(self._costs) <= 2 * _FINALISTS_AT_ONCE:
            return np.arange(len(self._costs)), self._weigh(candidates, self.draws)
        many = len(self._costs) > _SCREENED and self.model.outcome.source.broadcasts
        return (many and self._in_single_precision()) or self._narrow(candidates, self.draws)

    def _in_single_precision(self) -> tuple[Indices, Floats] | None:
        """Sines and exponentials are several times faster there. None if it is too coarse."""
        candidates, draws = self.model.single_candidates, in_single(self.draws, _spread)
        if candidates is None or draws is None:
            return None
        try:
            rows, nats = self._narrow(candidates, draws)
        except InputError:  # if the fault is the model's, it comes again
            return None
        best = int(np.argmax(nats / self._costs[rows]))
        (exact,) = self._weigh(take(self.model.candidates, rows[best : best + 1]), self.draws)
        return (rows, nats) if abs(nats[best] - exact) < _ROUNDING * exact else None

    def _narrow(self, candidates: Arrays, draws: Arrays) -> tuple[Indices, Floats]:
        """Screening errs high, so it shows when enough have been weighed."""
        rows, costs = np.arange(len(self._costs)), self._costs
        if len(rows) > _SCREENED and self.model.outcome.source.broadcasts:
            count = min(max(_CELLS_THINNED // len(rows), _FEWEST_DRAWS), _SCREENING_DRAWS)
            scores = self._screen(candidates, draws, count) / costs
            rows = np.sort(np.argpartition(scores, -_SCREENED)[-_SCREENED:])
            candidates, costs = take(candidates, rows), costs[rows]
        screened = self._screen(candidates, draws, _SCREENING_DRAWS)
        order = np.argsort(-screened / costs, kind="stable")[:_MOST_FINALISTS]
        weighed, best = [], -math.inf
        for start in range(0, len(order), _FINALISTS_AT_ONCE):
            batch = order[start : start + _FINALISTS_AT_ONCE]
            if _less_its_error(screened[batch[0]]) / costs[batch[0]] <= best:
                break
            weighed.append(self._weigh(take(candidates, batch), draws))
            best = max(best, (weighed[-1] / costs[batch]).max())
        nats = np.concatenate(weighed)
        return rows[order[: len(nats)]], nats

    def _screen(self, settings: Arrays, draws: Arrays, count: int) -> Floats:
        some = take(draws, slice(count))
        return self.model.outcome.screen(settings, some, self.seed, self.expected_sd)

    def _weigh(self, settings: Arrays, draws: Arrays) -> Floats:
        return np.maximum(self.model.outcome.weigh(settings, draws, self.seed, self.expected_sd), 0)

    def _table(self, settings: Arrays, draws: Arrays, nats: Floats, costs: Floats) -> Arrays:
        foreseen = self.model.outcome.foresee(settings, draws, self.seed)
        bands = [band_of(block.mean(axis=2)) for block in foreseen]
        table = {name: column.copy() for name, column in settings.items()}
        table["expected_bits"] = nats * BITS_PER_NAT
        table |= {name: np.concatenate([band[name] for band in bands]) for name in bands[0]}
        if self.model.cost is not None:
            table |= {"cost": costs.copy(), "bits_per_cost": table["expected_bits"] / costs}
        return table


def _less_its_error(nats: float) -> float:
    """A screened value less one standard error, as if it came from the draws' variance."""
    return nats + math.expm1(-2 * nats) / math.sqrt(2 * _SCREENING_DRAWS)


def _spread(draws: Floats) -> float:
    """About one sd, of draws in random order."""
    few = sorted(draws[:16].tolist())
    return float(few[11] - few[4])


def band_of(foreseen: Numbers) -> Arrays:
    """The median and the 90% interval of each row, which holds what each draw foresees."""
    parts = {"": foreseen.real}
    if np.iscomplexobj(foreseen):
        parts[IMAGINARY] = foreseen.imag
    band: Arrays = {}
    for ending, part in parts.items():
        ordered = np.sort(part, axis=1)
        band |= {
            name + ending: ordered[:, int(q * part.shape[1])].copy() for name, q in _BAND.items()
        }
    return band
