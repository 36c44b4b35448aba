"""A star's data and curves, as its figures need them."""

import math

import numpy as np
from matplotlib.axes import Axes

from levitune.base.values import Floats
from levitune.figures.panels import MANY_POINTS
from levitune.figures.quantities import Quantity, literal
from levitune.figures.scene import Scene
from levitune.figures.style import palette
from levitune.orbits.curves import Curves
from levitune.orbits.elements import prefix
from levitune.orbits.modes import period_modes
from levitune.orbits.schedule import ORBITS_NEARBY
from levitune.orbits.velocities import Velocities

BAND_DRAWS = 300
READABLE_CYCLES = 25

_MARKERS = "osD^vP"
_LONG_DATE_D = 100_000
_KM_FROM_M_S = 5e3


class View:
    def __init__(self, scene: Scene) -> None:
        self.scene, detail, samples = scene, scene.posterior.detail, scene.posterior.samples
        self.data = data = Velocities.joined([Velocities.of(each) for each in scene.observations])
        self.curves = Curves.stored_in(detail, "planet")
        self.best = (
            Curves.stored_in(detail, "best") if scene.observations else self.curves.take([0])
        )
        self.planets = max(len(scene.result.planets), 1)
        periods = [samples[f"{prefix(planet)}period_d"] for planet in range(self.planets)]
        self.modes = [period_modes(each, data.span_d, 1)[0] for each in periods]
        self.shortest_d = float(min(map(np.median, periods)))
        self.bad = np.broadcast_to(detail.get("bad_probability", 0.0), data.time_d.shape) > 0.5
        self.offset_m_s = np.median(self.curves.offset_m_s, axis=1, keepdims=True)
        self.centred_m_s = data.velocity_m_s - self.offset_m_s[data.instrument, 0]
        self.residual_m_s, self.sd_m_s = (each[:, 0] for each in self.best.misfit(data))
        self.chosen_d = chosen = scene.proposal.setting["time_d"]
        self.zero_d = 10_000 * math.floor(chosen / 10_000) if chosen > _LONG_DATE_D else 0
        self.offered_d = scene.proposal.utility["time_d"][[0, -1]]
        times = np.concatenate([data.time_d, self.offered_d])
        self.whole_d = np.array([times.min(), times.max()])

    @property
    def time_label(self) -> str:
        return f"Time − {self.zero_d} (d)" if self.zero_d else "Time (d)"

    @property
    def likely(self) -> bool:
        """Whether there is probably a planet."""
        return bool(self.scene.observations) and self.scene.result.hypotheses["planet"] > 0.5

    def band_draws(self) -> Curves:
        """With no planet listed, those that have none take their share."""
        result, some = self.scene.result, self.curves.take(slice(BAND_DRAWS))
        without = 0 if result.planets else round(some.draws * (1 - result.hypotheses["planet"]))
        if not without:
            return some
        flat = Curves.stored_in(self.scene.posterior.detail, "flat")
        return Curves.joined([some.take(slice(without, None)), flat.take(slice(without))])

    @property
    def too_fast(self) -> list[int]:
        """The planets whose orbits would run together on an axis of all the times."""
        shortest_d = np.ptp(self.whole_d) / (2 * READABLE_CYCLES)
        if not self.likely:
            return []
        fast = np.mean(self.curves.period_d[: self.planets] < shortest_d, axis=1) > 0.5
        return [planet for planet in range(self.planets) if fast[planet]]

    @property
    def removed(self) -> str:
        periods = [self.modes[planet].text for planet in self.too_fast]
        what = f"the orbit{'s' * (len(periods) > 1)} of {' and '.join(periods)}"
        return f"less {what if len(periods) < 3 else f'the {len(periods)} fastest planets'}"

    @property
    def close_up_d(self) -> Floats:
        """The times on offer or, if they hold too many orbits, those around the best."""
        if np.ptp(self.offered_d) <= READABLE_CYCLES * self.shortest_d:
            return self.offered_d
        reach = ORBITS_NEARBY * self.shortest_d
        return np.asarray(np.clip(self.chosen_d + np.array([-reach, reach]), *self.offered_d))

    def phase(self, planet: int, time_d: Floats) -> Floats:
        """From periastron, which is put in the middle."""
        turns = (time_d - self.best.periastron_time_d[planet, 0]) / self.best.period_d[planet, 0]
        return np.asarray((turns + 0.5) % 1 - 0.5)

    def unit(self, y_m_s: Floats) -> Quantity:
        large = np.abs(y_m_s).max(initial=0) > _KM_FROM_M_S
        return Quantity("Velocity", *(("km/s", 1e3) if large else ("m/s", 1.0)))

    def points(self, axes: Axes, x: Floats, y_m_s: Floats, unit: Quantity) -> None:
        """They set the vertical scale, so anything else comes first. Bad ones wait at its edge."""
        colours, y, sd = palette(), y_m_s / unit.scale, self.sd_m_s / unit.scale
        names = self.scene.settings.get("orbit", {}).get("instruments", ())
        several, many = len(names) > 1, len(x) > 150
        newest = np.zeros(len(x), dtype=bool)
        newest[-1:] = len(self.scene.observations) > 1
        sets = [
            (
                (self.data.instrument == k) & ~newest,
                literal(names[k]).replace("_", " ") if several else "Measured",
                colours.series[1:][k % (len(colours.series) - 1)] if several else colours.ink,
            )
            for k in range(max(len(names), 1))
        ]
        for k, (members, name, colour) in enumerate([*sets, (newest, "Newest", colours.good)]):
            if (rows := members & ~self.bad).any():
                axes.errorbar(
                    *(x[rows], y[rows], sd[rows]),
                    fmt=_MARKERS[k % len(_MARKERS)],
                    color=colour,
                    ms=2.2 if many else 3.5,
                    mew=0,
                    elinewidth=0.4 if many else 0.7,
                    alpha=min(0.7, 15 / math.sqrt(len(x))) if many else 1,
                    label=name,
                    rasterized=len(x) > MANY_POINTS,
                )
        if len(good := y[~self.bad]) > 2:
            # A spike that no point has seen must not flatten the rest.
            reach = np.ptp(good) + 2 * sd[~self.bad].max()
            axes.set_ylim(*np.clip(axes.get_ylim(), good.min() - reach, good.max() + reach))
        if self.bad.any():
            at = x[self.bad], np.clip(y[self.bad], *axes.get_ylim())
            axes.plot(*at, "x", color=colours.bad, ms=5, clip_on=False, label="Bad point")
