"""The panels from which the figures of an orbit are put together."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator

from levitune.base.values import Floats
from levitune.figures.orbit_view import BAND_DRAWS, READABLE_CYCLES, View
from levitune.figures.panels import plain_ticks
from levitune.figures.quantities import Quantity, number
from levitune.figures.style import palette
from levitune.orbits.curves import Curves
from levitune.orbits.modes import SETTLED

_PHASE_BINS = 12
_GAIN_BINS = 40
_FEWEST_BINNED = 100
_COMPARED_ROWS = 200


def draw_folded(axes: Axes, view: View, planet: int) -> None:
    """At the most probable period, less all else. The band holds the draws of that period alone."""
    best, mode, times = view.best, view.modes[planet], view.data.time_d
    period, periastron = best.period_d[planet, 0], best.periastron_time_d[planet, 0]
    own = best.planet_m_s(planet, times)[:, 0]
    alone, x = view.residual_m_s + own, view.phase(planet, times)
    unit, phase = view.unit(own), np.linspace(-0.5, 0.5, 401)
    turns = round((view.data.epoch_d - periastron) / period)
    members = np.sort(mode.members[mode.members < view.curves.draws])
    some = view.curves.take(members[:BAND_DRAWS]) if len(members) else best
    # Each draw has its own offset, so all are levelled where the data are.
    rows = slice(None, None, 1 + len(times) // _COMPARED_ROWS)
    level = own[rows].mean() - some.planet_m_s(planet, times[rows]).mean(axis=0)
    _band(axes, phase, some.planet_m_s(planet, periastron + (turns + phase) * period) + level, unit)
    view.points(axes, x, alone, unit)
    if len(times) >= _FEWEST_BINNED and np.std(own) < 1.5 * np.median(view.sd_m_s):
        _draw_means(axes, x[~view.bad], alone[~view.bad] / unit.scale, view.sd_m_s[~view.bad])
    name = f"Planet {planet + 1}, folded" if view.planets > 1 else "Folded"
    period_text = mode.text if mode.probability >= SETTLED else mode.text_with_chance
    axes.set(xlim=(-0.5, 0.5), xlabel="Phase from periastron", ylabel=unit.label)
    axes.set_title(f"{name} at {period_text}")


def _draw_means(axes: Axes, phase: Floats, y: Floats, sd: Floats) -> None:
    """A weak orbit shows only in the means of many points."""
    bins = np.unique(np.floor(phase * _PHASE_BINS), return_inverse=True)[1]
    means = (np.bincount(bins, each / sd**2) / np.bincount(bins, sd**-2) for each in (phase, y))
    colours = palette()
    axes.plot(*means, "o", color=colours.ink, mfc=colours.paper, ms=4.5, zorder=4, label="Means")


def draw_residuals(axes: Axes, view: View, x: Floats) -> None:
    axes.axhline(0, color=palette().model, lw=0.8)
    unit = view.unit(view.residual_m_s[~view.bad])
    view.points(axes, x, view.residual_m_s, unit)
    axes.set_ylabel(f"Residual\n({unit.unit})")
    axes.locator_params(axis="y", nbins=3)


def draw_timeline(axes: Axes, view: View) -> None:
    """The data and the curves, on to the end of the times on offer, less what is too fast."""
    times, fast = view.data.time_d, view.too_fast
    grid = np.linspace(view.whole_d[0], view.whole_d[1], 700)
    y = view.centred_m_s - sum(view.best.planet_m_s(planet, times)[:, 0] for planet in fast)
    some = view.band_draws()
    some.semi_amplitude_m_s[fast] = 0
    unit = view.unit(y[~view.bad])
    _band(axes, grid - view.zero_d, _velocity(view, some, grid), unit)
    view.points(axes, times - view.zero_d, y, unit)
    _mark_choice(axes, view)
    axes.set(ylabel=unit.label, title=f"All data, {view.removed}" if fast else "")


def draw_forecast(axes: Axes, view: View) -> None:
    """The whole velocity, close to the next observation."""
    low, high = view.close_up_d
    margin = max(view.shortest_d - (high - low), 0) / 2
    grid = np.linspace(low - margin, high + margin, 600)
    velocity = _velocity(view, view.band_draws(), grid)
    unit = view.unit(np.median(velocity, axis=1))
    _band(axes, grid - view.zero_d, velocity, unit)
    _mark_choice(axes, view)
    axes.set(ylabel=unit.label, title="Forecast")


def draw_gain(axes: Axes, view: View, limits_d: Floats, axis_d: float = 0.0) -> None:
    """Between these times. Where it swings too often to follow, only its crests are drawn.

    `axis_d` is the length of the axis, if the times fill only a part of it.
    """
    utility, colours = view.scene.proposal.utility, palette()
    score, title = "expected_bits", "Expected\ngain (bits)"
    if np.ptp(utility["cost"]):
        score, title = "bits_per_cost", "Expected bits\nper unit cost"
    elif "aimed_bits" in utility:
        score, title = "aimed_bits", "Gain on the\naim (bits)"
    rows = (utility["time_d"] >= limits_d[0]) & (utility["time_d"] <= limits_d[1])
    place = time_d = utility["time_d"][rows]
    if (axis_d := max(axis_d, np.ptp(limits_d))) > READABLE_CYCLES * view.shortest_d:
        place = np.minimum((time_d - limits_d[0]) * _GAIN_BINS // axis_d, _GAIN_BINS - 1)
        title = f"Highest {title[0].lower()}{title[1:]}".replace(" expected", "")
    starts = np.unique(place, return_index=True)[1]
    x = np.add.reduceat(time_d - view.zero_d, starts) / np.diff([*starts, len(time_d)])
    y, detection = (
        np.maximum.reduceat(utility[n][rows], starts) for n in (score, "detection_bits")
    )
    # Nothing is on offer between one night and the next.
    style = "." if view.scene.settings.get("schedule", {}).get("nights") else "-"
    if style == "-":
        axes.fill_between(x, y, color=colours.choice, alpha=0.14, lw=0)
    axes.plot(x, y, style, color=colours.choice, lw=1.2, ms=3)
    if score == "expected_bits" and detection.max() > max(0.1 * y.max(), 0.01):
        axes.plot(x, detection, style, color=colours.good, lw=1, ms=3, label="Gain on the count")
    _mark_choice(axes, view)
    best = utility[score][utility["time_d"] == view.chosen_d].max()
    axes.plot(view.chosen_d - view.zero_d, best, "o", color=colours.choice, ms=5, clip_on=False)
    axes.set(xlabel=view.time_label, ylabel=title, ylim=(0, max(1.15 * y.max(), 1e-6)))
    if np.ptp(limits_d) < np.ptp(view.offered_d):
        axes.set_title("Around the best time")
    axes.ticklabel_format(axis="x", useOffset=False)
    axes.locator_params(axis="x", nbins=5)
    axes.locator_params(axis="y", nbins=3)


def draw_periodogram(axes: Axes, view: View) -> None:
    """For each planet beside the others, and for one more. Odds beyond 1e3 are compressed."""
    detail, colours = view.scene.posterior.detail, palette()
    period, scans = detail["scan_period_d"], np.atleast_2d(detail["scan_log_odds"]) / math.log(10)
    listed = np.maximum.reduce(scans[: view.planets])
    axes.plot(period, listed, color=colours.model, lw=0.6)
    for planet, decades in enumerate(scans[: view.planets * view.likely]):
        near = np.abs(np.log(period / view.modes[planet].period_d)).argsort()[:3]
        at = view.modes[planet].period_d, decades[near].max()
        axes.plot(*at, "o", color=colours.model, ms=4)
        if view.planets > 1:
            axes.annotate(str(planet + 1), at, (4, 0), textcoords="offset points", fontsize=8)
    for decades in scans[view.planets :]:
        axes.plot(period, decades, color=colours.muted, lw=0.6, label="One more planet")
    axes.axhline(0, color=colours.muted, lw=0.6)
    axes.set(xscale="log", xlabel="Period (d)", ylabel="Odds for a\nplanet (log₁₀)")
    axes.set_xlim(period.min(), period.max())
    if (top := listed.max()) > 20:
        ticks = np.array([10, 30, 100])
        axes.set_yscale("asinh", linear_width=3)
        axes.set_yticks([0, *(ticks if top < 150 else 10 ** np.arange(1, math.log10(2 * top)))])
        axes.set_yticks([], minor=True)
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: number(value)))
        axes.set_ylim(max(scans.min(), -4), 2 * top)
    few = period.max() < 30 * period.min()
    plain_ticks(axes.xaxis, LogLocator(subs=(1, 2, 5) if few else (1,), numticks=10))


def _velocity(view: View, curves: Curves, time_d: Floats) -> Floats:
    """As the latest instrument would see it, less its offset."""
    velocity, instrument = curves.signal_m_s(time_d), view.data.instrument[-1:]
    if len(instrument):
        velocity += (curves.offset_m_s - view.offset_m_s)[instrument]
    return velocity


def _band(axes: Axes, x: Floats, velocity_m_s: Floats, unit: Quantity) -> None:
    low, middle, high = np.quantile(velocity_m_s / unit.scale, [0.05, 0.5, 0.95], axis=1)
    colour = palette().model
    axes.fill_between(x, low, high, color=colour, alpha=0.22, lw=0, label="90% interval")
    axes.plot(x, middle, color=colour, lw=1.1, label="Fit", zorder=3)


def _mark_choice(axes: Axes, view: View) -> None:
    at = view.chosen_d - view.zero_d
    axes.axvline(at, color=palette().choice, ls="--", lw=1, label="Next choice")
