"""The simulated cell: one physics for traces, frames and the simulated-rig actor."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from levitune.base.values import Floats
from levitune.sim.clumping import Clumping
from levitune.sim.field import Pattern
from levitune.sim.focus import Focus
from levitune.sim.motion import LONGEST_STEP_S, integrate, wall_drag
from levitune.sim.response import truth, tune
from levitune.sim.settings import Simulation
from levitune.sim.spheres import EDGE_DIAMETERS, fill_cell, view_um
from levitune.sim.warming import Warming

_ISOLATION_DIAMETERS = 3.0
# The sideways flow turns slowly, so that a long run does not wash every tracer out of view.
_FLOW_TURNS_PER_S = 1 / 600
_STREAMING_TURN_HALF_WIDTHS = 5.0  # the pattern of the streaming changes with the frequency
_ACOUSTIC_HEAT = 0.5  # of the heat on resonance; the rest is electrical, and there at any frequency
_WAIT_STEP_S = 5.0
_SETTLING_S = 30.0  # after which a tracer's depth no longer depends on where it was


@dataclass(frozen=True)
class Path:
    """Where every sphere was at a series of times."""

    depth_um: Floats
    """(times, spheres), below the place of the node at resonance."""
    defocus_um: Floats
    """(times, spheres), below the focal plane."""
    position_um: Floats
    """(times, spheres, 2)."""


class Cell:
    """Time passes only when asked to, so the outcome depends on the seed and the calls alone."""

    def __init__(self, simulation: Simulation, seed: int) -> None:
        self.simulation, self.seed = simulation, seed
        self.time_s = 0.0
        self.experiments = 0
        """How many have begun."""
        self.amplitude_vpp = simulation.reference_vpp
        self._warming = Warming(simulation, self.stream("wander"))
        self.rng = self.stream("filling")
        self.spheres = fill_cell(simulation, self.rng)
        self._pattern = Pattern(view_um(simulation), self.stream("field"))
        self.leader = self.spheres.leader.copy()
        self.position_um = self.spheres.position_um.copy()
        self._response = tune(simulation)
        self._focus = Focus(simulation, self.stream("focus"))
        flow_rng = self.stream("streaming")
        self._streaming = [Pattern(view_um(simulation), flow_rng) for _ in range(2)]
        # Below the middle of the fluid. Depths count from it.
        self._node_um = float(self._response.node_um(np.array([simulation.resonance_hz]))[0])
        half_gap_um = self._response.half_gap_um
        self.drag_at_node = 1.0
        if simulation.wall_drag:
            self.drag_at_node = wall_drag(self._node_um, simulation.diameter_um / 2, half_gap_um)
        self.floor_um = np.maximum(half_gap_um - self.spheres.radius_um, 0.0) - self._node_um
        self.depth_um = np.minimum(simulation.start_depth_um, self.floor_um)
        self._clumping = Clumping(simulation, self.spheres, self.stream("clumping"))
        self.deviation = self._draw_deviation()
        """Each sphere's ln rate less the typical one, in the present experiment."""

    def stream(self, purpose: str) -> np.random.Generator:
        """Random numbers for one purpose in this experiment, which no other draw disturbs."""
        return np.random.default_rng([self.seed, self.experiments, *purpose.encode()])

    def begin_experiment(self) -> None:
        self.experiments += 1
        self.rng = self.stream("motion")
        if self.simulation.clumping:
            self._clumping.advance(self.time_s, self.leader, self.position_um)
        self.deviation = self._draw_deviation()

    def draw_onset_s(self) -> float:
        """How long the field lags behind the command to switch on."""
        mean, sd = self.simulation.onset_delay_s, self.simulation.onset_jitter_s
        if mean == 0 or sd == 0:
            return mean
        return float(self.stream("onset").gamma((mean / sd) ** 2, sd**2 / mean))

    @property
    def resonance_hz(self) -> float:
        return self.simulation.resonance_hz + self._shift_hz

    @property
    def warming_k(self) -> float:
        """Since the start."""
        simulation = self.simulation
        hz_per_k = simulation.per_kelvin.resonance * simulation.resonance_hz
        return self._warming.thermal_hz(self.time_s) / hz_per_k

    def truth(self) -> dict[str, float]:
        """The curve's strongest peak as it is now, at the reference amplitude."""
        peak, widening = truth(self.simulation), self._warmed("half_width")
        apart_hz = peak["resonance_hz"] - self.simulation.resonance_hz
        return peak | {
            "peak_rate_per_s": peak["peak_rate_per_s"] * self._warmed("energy") * self._mobility,
            "resonance_hz": self.resonance_hz + apart_hz * widening,
            "half_width_hz": peak["half_width_hz"] * widening,
        }

    def energy_share(self, frequency_hz: float) -> float:
        """The energy density now, over the peak's at the start and at the reference amplitude."""
        rate_per_s = self._typical_per_s(self._undrifted(np.array([frequency_hz])))[0]
        return float(rate_per_s / self._mobility / self.simulation.peak_rate_per_s)

    def log_field(self, position_um: Floats) -> Floats:
        """The uneven field's part of ln rate, at positions with x and y along the last axis."""
        return self._lasting_sds()[1] * self._pattern(position_um)

    def rates_per_s(self, frequency_hz: Floats) -> Floats:
        """(frequencies, spheres), at the node and in the present experiment. Zero hertz is off."""
        return self._rates_per_s(self._undrifted(frequency_hz))

    def nodes_um(self, frequency_hz: Floats) -> Floats:
        """(frequencies, spheres): the depth to which the field and its streaming draw each."""
        return self._nodes_um(self._undrifted(frequency_hz))

    def wait(self, duration_s: float, frequency_hz: float = 0.0) -> None:
        """Let any length of time pass at this frequency, or at zero with the output off."""
        self.skip(skipped_s := max(duration_s - _SETTLING_S, 0.0), frequency_hz)
        for step_s in _steps_s(duration_s - skipped_s):
            self.drive(np.array([step_s]), np.array([frequency_hz]))

    def skip(self, duration_s: float, frequency_hz: float) -> None:
        """The same at far less cost, but that the tracers' depths stay as they are."""
        for step_s in _steps_s(duration_s):
            self._warm(np.array([step_s]), np.array([frequency_hz]))
            self.drift(np.array([step_s]))

    def _rates_per_s(self, undrifted_hz: Floats) -> Floats:
        typical = self._typical_per_s(undrifted_hz)
        return np.outer(typical, np.exp(self.deviation) * self.spheres.rate_factor)

    def _typical_per_s(self, undrifted_hz: Floats) -> Floats:
        voltage = self.amplitude_vpp / self.simulation.reference_vpp
        gain = voltage**self.simulation.voltage_exponent * self._warmed("energy") * self._mobility
        return np.asarray(
            self._response.rate_per_s(self._or_resonance(undrifted_hz)) * (undrifted_hz > 0) * gain
        )

    def _nodes_um(self, undrifted_hz: Floats) -> Floats:
        simulation, frequency_hz = self.simulation, self._or_resonance(undrifted_hz)
        detuning = (frequency_hz - simulation.resonance_hz) / simulation.half_width_hz
        turn = detuning / _STREAMING_TURN_HALF_WIDTHS
        patterns = np.array([pattern(self.position_um) for pattern in self._streaming])
        flow = np.tanh(np.column_stack([np.cos(turn), np.sin(turn)]) @ patterns)
        node_um = self._response.node_um(frequency_hz) - self._node_um
        node_um += simulation.per_kelvin.node_um * self.warming_k
        return np.asarray(node_um[:, None] + simulation.streaming_um * flow)

    def drive(self, duration_s: Floats, frequency_hz: Floats) -> Path:
        """Spend each duration at its frequency (zero for off); the path is at the end of each."""
        pieces = np.maximum(np.ceil(duration_s / LONGEST_STEP_S), 1).astype(np.intp)
        steps_s, driven_hz = np.repeat(duration_s / pieces, pieces), np.repeat(frequency_hz, pieces)
        spheres, count = self.spheres, len(self.leader)
        undrifted_hz = self._undrifted(driven_hz, self._warm(steps_s, driven_hz))
        distinct_hz, which = np.unique(undrifted_hz, return_inverse=True)
        viscosity, sound = self._warmed("viscosity"), self._warmed("resonance")
        below_middle_um = integrate(
            self.depth_um + self._node_um,
            spheres.speed_um_s / viscosity,
            spheres.diffusivity_um2_s / viscosity,
            spheres.radius_um,
            steps_s,
            2e-6 * np.pi * driven_hz / (self.simulation.sound_speed_m_s * sound),
            self.drag_at_node * self._rates_per_s(distinct_hz)[which],
            self._node_um + self._nodes_um(distinct_hz)[which],
            self.rng.standard_normal((len(steps_s), count)),
            self._response.half_gap_um,
            self.simulation.wall_drag,
        )
        depth_um = below_middle_um[np.cumsum(pieces) - 1][:, self.leader] - self._node_um
        self.depth_um = depth_um[-1].copy()
        focus_um = self.simulation.focus_um + self._focus.rise_um(self.time_s + duration_s.cumsum())
        return Path(depth_um, depth_um + focus_um[:, None], self.drift(duration_s))

    def follow(self, after_s: Floats, frequency_hz: float, on_after_s: float) -> Path:
        """The path at times from now, in an array of any shape, with a field that may come on."""
        ends_s = np.union1d(after_s, np.clip(on_after_s, 0, after_s.max()))
        driven_hz = np.where(ends_s > on_after_s, frequency_hz, 0.0)
        path = self.drive(np.diff(ends_s, prepend=0), driven_hz)
        wanted = np.searchsorted(ends_s, after_s)
        return Path(path.depth_um[wanted], path.defocus_um[wanted], path.position_um[wanted])

    def drift(self, duration_s: Floats) -> Floats:
        """Let time pass for the sideways motion alone. Returns positions (times, spheres, 2)."""
        times_s = self.time_s + np.concatenate([[0.0], np.cumsum(duration_s)])
        turning = 2j * np.pi * _FLOW_TURNS_PER_S
        flow = np.outer(np.diff(np.exp(turning * times_s)) / turning, self.spheres.sideways_um_s)
        kick = np.sqrt(2 * np.outer(duration_s, self.spheres.diffusivity_um2_s))[..., None]
        moves = np.stack([flow.real, flow.imag], axis=-1)
        moves += kick * self.rng.standard_normal(moves.shape)
        position_um: Floats = self.position_um + np.cumsum(moves, axis=0)[:, self.leader]
        self.time_s, self.position_um = float(times_s[-1]), position_um[-1].copy()
        return position_um

    def isolated(self) -> NDArray[np.intp]:
        """The tracers that a tracker could measure now: in view and with no neighbour."""
        seen = self.position_um[self.spheres.kind != "twin"]
        diameter_um, tracers = self.simulation.diameter_um, seen[: self.simulation.tracers]
        neighbour_um = KDTree(seen).query(tracers, k=2)[0][:, 1]
        to_edge_um = np.minimum(tracers, view_um(self.simulation) - tracers).min(axis=1)
        return np.flatnonzero(
            (neighbour_um > _ISOLATION_DIAMETERS * diameter_um)
            & (to_edge_um > EDGE_DIAMETERS * diameter_um)
        )

    @property
    def _shift_hz(self) -> float:
        thermal_hz = np.array([self._warming.thermal_hz(self.time_s)])
        return float(self._shifts_hz(np.array([self.time_s]), thermal_hz)[0])

    def _shifts_hz(self, time_s: Floats, thermal_hz: Floats) -> Floats:
        counted_hz = self.simulation.drift_hz_per_experiment * max(self.experiments - 1, 0)
        return counted_hz + thermal_hz + self._warming.wander_hz(time_s)

    def _warm(self, steps_s: Floats, frequency_hz: Floats) -> Floats:
        """Heat the cell through the coming steps. Returns the resonance's shift in each."""
        simulation, power = self.simulation, np.zeros(len(steps_s))
        if simulation.heating_hz:
            rate_per_s = self._response.rate_per_s(
                self._or_resonance(self._undrifted(frequency_hz))
            )
            share = 1 - _ACOUSTIC_HEAT * (1 - rate_per_s / simulation.peak_rate_per_s)
            power = (
                (self.amplitude_vpp / simulation.reference_vpp) ** 2 * share * (frequency_hz > 0)
            )
        thermal_hz = self._warming.advance(self.time_s, steps_s, power)
        return self._shifts_hz(self.time_s + steps_s.cumsum() - steps_s / 2, thermal_hz)

    def _warmed(self, quantity: str) -> float:
        """The factor by which the warming has changed it."""
        return math.exp(getattr(self.simulation.per_kelvin, quantity) * self.warming_k)

    @property
    def _mobility(self) -> float:
        """The rate for a given energy, over that at the start."""
        return self._warmed("force") / self._warmed("viscosity")

    def _undrifted(self, frequency_hz: Floats, shift_hz: Floats | None = None) -> Floats:
        """The frequencies that had the same place on the curve at the start. Zero stays zero."""
        moved_hz = frequency_hz - (self._shift_hz if shift_hz is None else shift_hz)
        moved_hz += (moved_hz - self.simulation.resonance_hz) * (1 / self._warmed("half_width") - 1)
        return np.where(frequency_hz > 0, moved_hz, 0.0)

    def _or_resonance(self, frequency_hz: Floats) -> Floats:
        return np.where(frequency_hz > 0, frequency_hz, self.simulation.resonance_hz)

    def _lasting_sds(self) -> tuple[float, float]:
        """Of ln rate, by size and by place. The rate goes as r², as far as the share has room."""
        lasting = self.simulation.spread * math.sqrt(self.simulation.lasting_share)
        by_size = min(2 * self.simulation.diameter_spread, lasting)
        return by_size, math.sqrt(lasting**2 - by_size**2)

    def _draw_deviation(self) -> Floats:
        simulation = self.simulation
        log_size = np.log(2 * self.spheres.radius_um / simulation.diameter_um)
        by_size = self._lasting_sds()[0] * log_size / (simulation.diameter_spread or 1)
        fresh_sd = simulation.spread * math.sqrt(1 - simulation.lasting_share)
        fresh = fresh_sd * self.stream("deviation").standard_normal(len(log_size))
        return np.asarray(by_size + self.log_field(self.position_um) + fresh)


def _steps_s(duration_s: float) -> list[float]:
    count = math.ceil(duration_s / _WAIT_STEP_S)
    return [duration_s / count for _ in range(count)]
