"""The likelihood of all experiments, for any line shape."""

from collections.abc import Sequence

import numpy as np

from levitune.base.values import Arrays, Floats
from levitune.bayes.priors import Normal, Prior, Uniform
from levitune.levitation.following import follow
from levitune.levitation.lasting import Lasting, coupled_experiments
from levitune.levitation.lineshape import log_rate
from levitune.levitation.motion import Geometry
from levitune.levitation.population import LEVELS
from levitune.levitation.summary import Summary
from levitune.levitation.surfaces import look_up

LASTING_SHARE = Uniform(low=0.0, high=0.98)
_BLOCK = 60_000  # draws × experiments at a time, so that a long run needs no more memory
_LARGEST_CORRECTION = 3.0  # nats for each experiment


class Likelihood:
    def __init__(self, summaries: Sequence[Summary], geometry: Geometry) -> None:
        self.summaries = summaries
        self.frequency_hz = np.array([s.setting["frequency_hz"] for s in summaries])
        self.labels = follow([s.tracers for s in summaries])
        self._surfaces = np.array([s.surface for s in summaries], dtype=np.float32)
        self._log_scale = sum(s.log_scale for s in summaries)
        self._curvature = np.array([s.curvature for s in summaries])
        self._curvature_step = np.array([s.curvature_step for s in summaries])

        timed = all(s.elapsed_s is not None for s in summaries)
        clock = np.array([s.elapsed_s if timed else i for i, s in enumerate(summaries)], float)
        self.span_s = float(np.ptp(clock)) if timed and len(clock) > 1 else None
        self.age = (clock.max() - clock) / (np.ptp(clock) or 1.0) if summaries else clock

        self.priors: dict[str, Prior] = {"curvature": Normal(mean=0, sd=geometry.curvature_sd)}
        """The unknowns that are no part of the line shape."""
        self.coupled = coupled_experiments(summaries, self.labels)
        if self.coupled:
            self.priors["lasting_share"] = LASTING_SHARE
            self._lasting = Lasting(
                [summaries[i] for i in self.coupled], [self.labels[i] for i in self.coupled]
            )

    def __call__(self, values: Arrays) -> Floats:
        count = len(values["spread"])
        if not self.summaries:
            return np.zeros(count)
        block = max(_BLOCK // len(self.summaries), 1)
        starts = range(0, count, block)
        return np.concatenate(
            [self._total({name: x[i : i + block] for name, x in values.items()}) for i in starts]
        )

    def _total(self, values: Arrays) -> Floats:
        level, steps = self._arguments(values)
        each = look_up(self._surfaces, level, values["spread"], steps)
        total = each @ np.ones(each.shape[1]) + self._log_scale
        if not self.coupled:
            return np.asarray(total)
        # The exact tables hold for fresh tracers. They correct the normal approximation in full
        # when nothing lasts, and otherwise by no more than one experiment's worth of correction.
        level, steps = level[:, self.coupled], steps[:, self.coupled]
        trust = 1 / (1 + (len(self.coupled) - 1) * values["lasting_share"])
        fresh = self._lasting.evaluate(level, steps, values["spread"], np.zeros(len(level)))[0]
        constant, linear, square = self._lasting.log_mass.T
        mass = constant.sum() + steps @ linear + steps**2 @ square
        exact = each[:, self.coupled] @ np.ones(len(self.coupled))
        joint = self._joint(values, level, steps)[0]
        # Far from the data the tables level off, as all tracers may be odd; that is no correction.
        correction = np.minimum(exact - fresh - mass, _LARGEST_CORRECTION * len(self.coupled))
        return np.asarray(total - exact + joint + mass + trust * correction)

    def tracer_offset(self, values: Arrays) -> Floats:
        """For each draw, how far these tracers' mean ln λ lies from the whole field's."""
        if not self.coupled:
            return np.zeros(len(values["spread"]))
        level, steps = self._arguments(values)
        return np.asarray(self._joint(values, level[:, self.coupled], steps[:, self.coupled])[2])

    def misfit(self, values: Arrays) -> tuple[Floats, Floats]:
        """For each draw, the deviance from free rates; and each experiment's mean share of it."""
        level, steps = self._arguments(values)
        grid = np.linspace(LEVELS[0], LEVELS[-1], 4 * len(LEVELS))
        typical = np.median(steps, axis=0)
        profile = look_up(
            self._surfaces,
            np.repeat(grid[:, None], len(typical), axis=1),
            np.full(len(grid), np.median(values["spread"])),
            np.tile(typical, (len(grid), 1)),
        )
        shift = np.array([s.level.shift * s.level.resolved for s in self.summaries])
        best = grid[profile.argmax(axis=0)] + shift * (steps - typical)
        free, fitted = (look_up(self._surfaces, m, values["spread"], steps) for m in (best, level))
        each = 2 * np.maximum(free - fitted, 0)
        deviance = np.delete(each, self.coupled, axis=1).sum(axis=1)
        if self.coupled:
            deviance += self._joint(values, level[:, self.coupled], steps[:, self.coupled])[1]
        return deviance, each.mean(axis=0)

    def _arguments(self, values: Arrays) -> tuple[Floats, Floats]:
        steps = (values["curvature"][:, None] - self._curvature) / self._curvature_step
        return log_rate(values, self.frequency_hz, self.age), steps

    def _joint(self, values: Arrays, level: Floats, steps: Floats) -> Floats:
        spread, share = values["spread"], values["lasting_share"]
        return self._lasting.evaluate(
            level, steps, spread * np.sqrt(1 - share), spread * np.sqrt(share)
        )
