"""The panels from which the figures of an orbit are put together."""

import math
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator

from levitune.base.values import Floats
from levitune.figures.panels import MANY_POINTS, plain_ticks
from levitune.figures.quantities import Quantity, literal
from levitune.figures.scene import Scene
from levitune.figures.style import palette
from levitune.figures.utility import draw_utility
from levitune.orbits.checks import period_modes
from levitune.orbits.velocities import Curves, Velocities

_BAND_DRAWS = 300
_MOST_CYCLES_DRAWN = 60
_MARKERS = "osD^vP"
_LONG_DATE_D = 100_000


class View:
    """A scene's data and curves, with each instrument's offset removed."""

    def __init__(self, scene: Scene) -> None:
        self.scene, detail = scene, scene.posterior.detail
        self.data = Velocities.joined([Velocities.of(each) for each in scene.observations])
        self.curves = Curves.stored_in(detail, "planet")
        self.best = (
            Curves.stored_in(detail, "best") if scene.observations else self.curves.take([0])
        )
        self.offset_m_s = np.median(self.curves.offset_m_s, axis=1, keepdims=True)
        self.centred_m_s = self.data.velocity_m_s - self.offset_m_s[self.data.instrument, 0]
        self.residual_m_s, self.sd_m_s = (each[:, 0] for each in self.best.misfit(self.data))
        chosen = scene.proposal.setting["time_d"]
        self.zero_d = 10_000 * math.floor(chosen / 10_000) if chosen > _LONG_DATE_D else 0
        largest = np.abs(self.centred_m_s).max(initial=0)
        self.unit = Quantity("Velocity", *(("km/s", 1e3) if largest > 5e3 else ("m/s", 1.0)))

    @property
    def time_label(self) -> str:
        return f"Time − {self.zero_d} (d)" if self.zero_d else "Time (d)"

    def phase(self, time_d: Floats) -> Floats:
        """From periastron, which is put in the middle."""
        turns = (time_d - self.best.periastron_time_d[0]) / self.best.period_d[0]
        return np.asarray((turns + 0.5) % 1 - 0.5)

    def points(self, axes: Axes, x: Floats, y_m_s: Floats, unit: Quantity | None = None) -> None:
        colours, scale = palette(), (unit or self.unit).scale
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
        for k, (rows, name, colour) in enumerate([*sets, (newest, "Newest", colours.good)]):
            if rows.any():
                axes.errorbar(
                    *(x[rows], y_m_s[rows] / scale, self.sd_m_s[rows] / scale),
                    fmt=_MARKERS[k % len(_MARKERS)],
                    color=colour,
                    ms=2.2 if many else 3.5,
                    mew=0,
                    elinewidth=0.4 if many else 0.7,
                    alpha=0.7 if many else 1,
                    label=name,
                    rasterized=len(x) > MANY_POINTS,
                )

    def band(self, axes: Axes, x: Floats, time_d: Floats, curves: Curves) -> None:
        some, instrument = curves.take(slice(_BAND_DRAWS)), self.data.instrument[-1:]
        velocity = some.signal_m_s(time_d)
        if len(instrument):
            velocity += (some.offset_m_s - self.offset_m_s)[instrument]
        low, middle, high = np.quantile(velocity / self.unit.scale, [0.05, 0.5, 0.95], axis=1)
        colour = palette().model
        axes.fill_between(x, low, high, color=colour, alpha=0.22, lw=0, label="90% interval")
        axes.plot(x, middle, color=colour, lw=1.1, label="Orbit", zorder=3)


def draw_folded(axes: Axes, view: View) -> None:
    """At the most probable period. The band holds the draws of that period alone."""
    best, phase = view.best, np.linspace(-0.5, 0.5, 401)
    main = period_modes(view.curves.period_d, float(np.ptp(view.data.time_d)), 1)[0]
    period, periastron = best.period_d[0], best.periastron_time_d[0]
    turns = round((view.data.epoch_d - periastron) / period)
    time_d = periastron + (turns + phase) * period
    view.band(axes, phase, time_d, view.curves.take(np.sort(main.members)))
    view.points(axes, view.phase(view.data.time_d), view.centred_m_s)
    doubt = "" if main.probability > 0.95 else f" (probability {main.probability:.0%})"
    axes.set(xlim=(-0.5, 0.5), ylabel=view.unit.label, title=f"Folded at {period:.6g} d{doubt}")
    _frame_data(axes, view)


def draw_residuals(axes: Axes, view: View, x: Floats) -> None:
    axes.axhline(0, color=palette().model, lw=0.8)
    unit = view.unit if np.abs(view.residual_m_s).max() > 5e3 else Quantity("", "m/s")
    view.points(axes, x, view.residual_m_s, unit)
    axes.set_ylabel(f"Residual\n({unit.unit})")
    axes.locator_params(axis="y", nbins=3)


def draw_timeline(axes: Axes, view: View) -> None:
    """The data and the predicted velocity, on to the end of the times on offer."""
    proposal = view.scene.proposal
    times = np.concatenate([view.data.time_d, proposal.utility["time_d"]])
    if np.ptp(times) < _MOST_CYCLES_DRAWN * np.median(view.curves.period_d):
        grid = np.linspace(times.min(), times.max(), 700)
        view.band(axes, grid - view.zero_d, grid, view.curves)
    view.points(axes, view.data.time_d - view.zero_d, view.centred_m_s)
    chosen = proposal.setting["time_d"] - view.zero_d
    axes.axvline(chosen, color=palette().choice, ls="--", lw=1, label="Next choice")
    axes.set_ylabel(view.unit.label)
    _frame_data(axes, view)


def draw_gain(axes: Axes, view: View) -> None:
    proposal = view.scene.proposal
    utility = {**proposal.utility, "time_d": proposal.utility["time_d"] - view.zero_d}
    if not np.ptp(utility["cost"]):
        del utility["bits_per_cost"]
    setting = {"time_d": proposal.setting["time_d"] - view.zero_d}
    draw_utility(
        axes, replace(proposal, setting=setting, utility=utility), "time_d", Quantity("Time", "d")
    )
    matters = utility["detection_bits"].max() > max(0.05 * proposal.expected_bits, 0.01)
    if matters and "bits_per_cost" not in utility:
        bits, colour = utility["detection_bits"], palette().good
        axes.plot(utility["time_d"], bits, color=colour, lw=1, label="On detection")
    axes.set_xlabel(view.time_label)
    axes.locator_params(axis="x", nbins=5)


def draw_periodogram(axes: Axes, view: View) -> None:
    detail, colours = view.scene.posterior.detail, palette()
    period, decades = detail["scan_period_d"], detail["scan_log_odds"] / math.log(10)
    axes.plot(period, decades, color=colours.model, lw=0.7)
    axes.plot(period[np.argmax(decades)], decades.max(), "o", color=colours.model)
    axes.axhline(0, color=colours.muted, lw=0.6)
    axes.set(xscale="log", xlabel="Period (d)", ylabel="Odds for a\nplanet (log₁₀)")
    axes.set_xlim(period.min(), period.max())
    few = period.max() < 30 * period.min()
    plain_ticks(axes.xaxis, LogLocator(subs=(1, 2, 5) if few else (1,), numticks=10))


def _frame_data(axes: Axes, view: View) -> None:
    """A spike that no point has seen must not flatten the rest."""
    if len(view.centred_m_s) > 2:
        reach = np.ptp(view.centred_m_s) + 2 * view.sd_m_s.max()
        limits = np.array([view.centred_m_s.min() - reach, view.centred_m_s.max() + reach])
        axes.set_ylim(*np.clip(axes.get_ylim(), *limits / view.unit.scale))
