"""The two steps of a hold: steering, and learning from a probe. Both are pure functions."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from levitune.base.errors import RunError
from levitune.base.values import Floats, Indices
from levitune.bayes.contract import Estimate, Observation, Setting
from levitune.levitation.holding.probes import Filming, savings
from levitune.levitation.holding.reading import read_latest, summarise_probe, tracers_in, warmed
from levitune.levitation.holding.state import HoldState
from levitune.levitation.holding.values import (
    Expected,
    HoldSettings,
    Measured,
    Moment,
    Sight,
    Steering,
    Target,
)
from levitune.levitation.planning.hold import Hold
from levitune.levitation.reduce.summary import Summary
from levitune.levitation.settings import CellSettings
from levitune.resonance.follower import motion
from levitune.resonance.follower.mixture import EXPONENT, SHIFT, Mixture
from levitune.resonance.follower.start import Warmed
from levitune.resonance.follower.update import Reading, update
from levitune.resonance.measurements import MEASURED

_DRAWS = 1000
_LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)
_FOUND, _UNSURE = 0.3, 0.6  # half of the 90% interval, in half widths
_MOST_SEARCH_PROBES, _SEARCH_STEPS, _SEARCH_HOLD_S = 15, 9, 3.0
_NEAR_THE_PEAK = 2.5  # half widths
_BLIND_AFTER = 2  # probes in a row
_RECOVERY_S = 5.0  # the least time from one probe to the next
_FIRST_RETRY_S, _LONGEST_RETRY_S = 30.0, 1800.0
_LONG_BREAK_S = 600.0
_WEIGH_EVERY = 0.1  # of the time since the last probe
_OFFSETS = np.array([-1.4, -1.0, -0.7, 0.0, 0.7, 1.0, 1.4])  # half widths
_PRICE = 0.2
"""Of a second of probing. An interruption is planned and recorded, and a shortfall is neither."""
_OVERRUN = 1.1
_STALE_FILMING = np.array([0.2, 0.02, 0.2])
_LEAST_CHANGE = 0.005  # of the half width or the amplitude; a generator may switch a relay for each
_GLITCH_K, _GLITCH_K_S = 1.0, 0.2  # a faster step is the thermometer's own


class Holder:
    def __init__(self, settings: CellSettings, limits: HoldSettings) -> None:
        self._settings, self._limits = settings, limits
        self._warmed = Warmed.of(settings.tracer, settings.fluid)

    def steer(self, state: HoldState, moment: Moment) -> tuple[HoldState, Steering]:
        """Move on to this moment, and choose the drive and any probe."""
        state = _advanced(state, moment.time_s, moment.driven_vpp, moment.temperature_k)
        origin, mixture = state.calibration.origin, _now(state)
        quantiles, half_width = mixture.shift_quantiles(_LEVELS), origin.half_width(mixture)
        doubt = (quantiles[-1] - quantiles[0]) / 2 / half_width
        if not moment.may_probe or (state.searching == 1 and doubt < _FOUND):
            state = replace(state, searching=0)
        sight = _sight(state, doubt)

        frequency_hz = float(self._in_band(origin.hz(_best_shift(mixture, quantiles, half_width))))
        if (
            abs(frequency_hz - state.frequency_hz)
            < _LEAST_CHANGE * half_width * origin.hz_per_shift
        ):
            frequency_hz = state.frequency_hz
        needed_vpp = _needed_vpp(state, moment.target)
        amplitude_vpp = min(needed_vpp, moment.max_amplitude_vpp)
        for_energy = moment.target.energy_j_m3 is not None
        if state.failures or (for_energy and sight != "following"):
            amplitude_vpp = min(amplitude_vpp, state.amplitude_vpp)
        if for_energy and abs(amplitude_vpp / state.amplitude_vpp - 1) < _LEAST_CHANGE:
            amplitude_vpp = min(state.amplitude_vpp, moment.max_amplitude_vpp)
        state = replace(state, frequency_hz=frequency_hz, amplitude_vpp=amplitude_vpp)

        draws, probe = mixture.draw(_DRAWS, np.random.default_rng(0)), None
        if moment.may_probe and _time_to_weigh(state):
            state = replace(self._with_filming(state), weighed_s=state.time_s)
            probe = self._probe(state, draws, origin.hz(quantiles), frequency_hz, for_energy)
        return state, Steering(
            frequency_hz=frequency_hz,
            amplitude_vpp=amplitude_vpp,
            needed_vpp=needed_vpp,
            sight=sight,
            expected=_expected(state, draws[0], quantiles, frequency_hz),
            probe=probe,
        )

    def summarise(self, state: HoldState, observation: Observation) -> Summary:
        """Raises `Unusable` if the probe does not count."""
        return summarise_probe(observation, self._warmed_settings(state), self._limits.min_tracers)

    def learn(
        self, state: HoldState, time_s: float, spent_s: float, recent: Sequence[Summary]
    ) -> tuple[HoldState, Measured | None]:
        """From a probe at this time, which interrupted the field for so long.

        It is the last of `recent`, which is empty if it does not count.
        """
        driven_vpp = state.calibration.origin.amplitude_vpp * math.sqrt(state.power)
        state = _advanced(state, time_s, driven_vpp, next(iter(state.temperature_k), None))
        allowance = state.allowance.after(spent_s=0.0 if state.searching else spent_s)
        state = replace(state, allowance=allowance, probed_s=state.time_s)
        if not recent:
            return replace(state, failures=state.failures + 1), None
        origin, tracers = state.calibration.origin, tracers_in(recent[-1])
        reading = read_latest(recent, self._warmed_settings(state), state.calibration.fresh_spread)
        unseen_s, half_width = time_s - state.measured_s, origin.half_width(state.mixture)
        mixture = motion.with_new_regimes(state.mixture, unseen_s, half_width)
        mixture, wild = update(motion.with_jumps(mixture, unseen_s, half_width), origin, reading)
        state = replace(state, mixture=mixture, measured_s=state.time_s, failures=0)
        flank = np.sign(mixture.weight @ origin.detuning(mixture.mean, reading.frequency_hz))
        state = replace(state, rig=replace(state.rig, tracers=tracers), flank=int(flank))
        if state.searching:
            found = state.searching > 2 and wild < 0.1 and _confirms(state, reading)
            state = replace(state, searching=0 if found else state.searching + 1)
        return state, Measured(
            tracers=tracers,
            rate_per_s=math.exp(reading.log_rate),
            log_sd=math.sqrt(reading.variance),
            limit=reading.kind,
        )

    def expected(self, state: HoldState, frequency_hz: float) -> Expected:
        mixture = _now(state)
        states = mixture.draw(_DRAWS, np.random.default_rng(0))[0]
        return _expected(state, states, mixture.shift_quantiles(_LEVELS), frequency_hz)

    def _in_band(self, frequency_hz: Floats) -> Floats:
        return np.clip(frequency_hz, *self._settings.search.band_hz)

    def _log_speed(self, state: HoldState) -> float:
        return self._warmed.speed * float(state.mixture.weight @ state.mixture.mean[:, SHIFT])

    def _warmed_settings(self, state: HoldState) -> CellSettings:
        return warmed(self._settings, math.exp(self._log_speed(state)))

    def _with_filming(self, state: HoldState) -> HoldState:
        mixture, calibration = state.mixture, state.calibration
        top = mixture.weight @ calibration.origin.log_top_rate(mixture.mean, state.amplitude_vpp)
        wanted = np.array([top, self._log_speed(state), math.log(state.rig.tracers)])
        if (np.abs(wanted - state.filming.made_for) < _STALE_FILMING).all():
            return state
        settings, drop_um = self._warmed_settings(state), self._limits.max_drop_um
        filming = Filming.best(settings, state.rig, drop_um, calibration.fresh_spread, wanted)
        return replace(state, filming=filming)

    def _probe(
        self,
        state: HoldState,
        draws: tuple[Floats, Indices],
        quantiles_hz: Floats,
        drive_hz: float,
        for_energy: bool,
    ) -> Setting | None:
        """The best one, if what it saves until the next is worth its interruption."""
        origin, filming, (states, regime) = state.calibration.origin, state.filming, draws
        width_hz = origin.half_width(state.mixture) * origin.hz_per_shift
        around_hz = np.r_[drive_hz + width_hz * _OFFSETS, quantiles_hz[[0, -1]]]
        around_hz[-2:] += width_hz * np.array([-1, 1])
        candidates_hz = self._in_band(around_hz)
        ahead_s = 0.0 if state.searching else (state.time_s - state.measured_s) / 2
        later_hz = origin.hz(motion.later_shifts(states, regime, ahead_s, np.random.default_rng(1)))
        scale_hz = max(width_hz, quantiles_hz[-2] - quantiles_hz[1])
        detuning = (later_hz - np.median(later_hz)) / scale_hz
        error = detuning / np.hypot(1, detuning)
        saved = savings(
            origin, states, error, candidates_hz, state.amplitude_vpp, filming, for_energy
        )

        hold = Hold(drive_hz, drive_hz, 1, 0.0)
        if state.searching:
            low_hz, high_hz = self._in_band(quantiles_hz[[0, -1]])
            if high_hz - low_hz > 4 * width_hz:
                hold = Hold(low_hz, high_hz, _SEARCH_STEPS)
            hold = replace(hold, duration_s=_SEARCH_HOLD_S)
        else:
            # A change in the curve's height looks like a shift, until the other flank is probed.
            saved[(candidates_hz - drive_hz) * state.flank > 0] = 0.0
            allowance, cost_s = state.allowance, filming.duration_s
            scarcity = (allowance.most_s / max(allowance.left_s, 1e-9)) ** 2
            worth_it = saved.max() * ahead_s > _PRICE * scarcity * cost_s
            if not worth_it or allowance.left_s < _OVERRUN * cost_s:
                return None
        return hold.setting() | {
            "frequency_hz": float(candidates_hz[saved.argmax()]),
            "amplitude_vpp": state.amplitude_vpp,
            "release_s": filming.release_s,
            "frame_rate_hz": filming.frame_rate_hz,
            "frames": float(filming.frames),
        }


def _advanced(
    state: HoldState, time_s: float, driven_vpp: float, temperature_k: float | None
) -> HoldState:
    duration_s, calibration = max(time_s - state.time_s, 0.0), state.calibration
    power = (driven_vpp / calibration.origin.amplitude_vpp) ** 2
    readings_k = np.array([] if temperature_k is None else [temperature_k])
    warmer_k = float(np.diff(np.r_[state.temperature_k, readings_k]).sum())
    warmer_k *= abs(warmer_k) < _GLITCH_K + _GLITCH_K_S * duration_s
    offset_sd = calibration.lasting_spread / math.sqrt(state.rig.tracers)
    mixture = motion.advance(state.mixture, duration_s, offset_sd, power - state.power, warmer_k)
    if duration_s > _LONG_BREAK_S:
        mixture = motion.warming_up(mixture, thermometer=temperature_k is not None)
    return replace(
        state,
        mixture=mixture,
        allowance=state.allowance.after(held_s=duration_s * bool(power and not state.searching)),
        time_s=state.time_s + duration_s,
        power=power,
        temperature_k=readings_k,
    )


def _now(state: HoldState) -> Mixture:
    half_width = state.calibration.origin.half_width(state.mixture)
    return motion.with_jumps(state.mixture, state.time_s - state.measured_s, half_width)


def _sight(state: HoldState, doubt: float) -> Sight:
    blind = state.failures >= _BLIND_AFTER
    if not state.searching:
        return "blind" if blind else "unsure" if doubt > _UNSURE else "following"
    if blind or state.searching > _MOST_SEARCH_PROBES:
        cause = "no tracer could be measured" if blind else f"{_MOST_SEARCH_PROBES} probes disagree"
        raise RunError(
            f"the resonance could not be found again: {cause}. Check the cell with "
            "`levitune doctor`, and let a new hold calibrate it"
        )
    return "searching"


def _confirms(state: HoldState, reading: Reading) -> bool:
    """That the resonance is known, and not from the far tails of its curve alone."""
    mixture, origin = state.mixture, state.calibration.origin
    low, high = mixture.shift_quantiles((_LEVELS[0], _LEVELS[-1]))
    detuning = mixture.weight @ np.abs(origin.detuning(mixture.mean, reading.frequency_hz))
    narrow = high - low < 2 * _FOUND * origin.half_width(mixture)
    return bool(narrow and reading.kind == MEASURED and detuning < _NEAR_THE_PEAK)


def _time_to_weigh(state: HoldState) -> bool:
    if state.searching:
        return True
    since_s = state.time_s - state.probed_s
    retry_s = min(_FIRST_RETRY_S * 2.0 ** min(state.failures - 1, 10), _LONGEST_RETRY_S)
    rested = since_s >= (retry_s if state.failures else _RECOVERY_S)
    return rested and state.time_s - state.weighed_s >= _WEIGH_EVERY * min(since_s, _LONG_BREAK_S)


def _best_shift(mixture: Mixture, quantiles: Floats, half_width: float) -> Floats:
    """Where the most field is expected, with the peak taken as a Gaussian of the same width."""
    shift, variance = mixture.mean[:, SHIFT], mixture.shift_sd**2 + half_width**2 / math.log(4)
    places = quantiles
    for _ in range(6):
        field = np.exp(-0.5 * (places[:, None] - shift) ** 2 / variance) / np.sqrt(variance)
        pull = field * mixture.weight / variance + 1e-300
        places = pull @ shift / pull.sum(axis=1)
    return np.asarray(places[(field @ mixture.weight).argmax()])


def _needed_vpp(state: HoldState, target: Target) -> float:
    """For an energy, the amplitude that gives it on resonance: it never makes up for detuning."""
    if target.energy_j_m3 is None:
        assert target.amplitude_vpp is not None
        return target.amplitude_vpp
    mixture, origin = state.mixture, state.calibration.origin
    top = mixture.weight @ origin.log_top(mixture.mean, origin.amplitude_vpp)
    lacking = math.log(target.energy_j_m3) - state.calibration.log_energy_per_rate - top
    return origin.amplitude_vpp * math.exp(lacking / (mixture.weight @ mixture.mean[:, EXPONENT]))


def _expected(state: HoldState, states: Floats, quantiles: Floats, frequency_hz: float) -> Expected:
    calibration, origin = state.calibration, state.calibration.origin
    log_energy = origin.log_top(states, state.amplitude_vpp) + calibration.log_energy_per_rate
    log_energy += origin.log_share(states, frequency_hz)
    materials = np.random.default_rng(2).normal(0, calibration.energy_log_sd, len(states) // 2)
    q05, _, median, _, q95 = origin.hz(quantiles).tolist()
    sd_hz = float(origin.hz(states[:, SHIFT]).std())
    relative = np.exp(log_energy - np.median(log_energy))
    return Expected(
        resonance_hz=Estimate(median=median, sd=sd_hz, q05=q05, q95=q95),
        energy_j_m3=Estimate.of(np.exp(log_energy + np.r_[materials, -materials])),
        energy_relative_sd=float(relative.std()),
    )
