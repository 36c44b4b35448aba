"""How a run starts the simulated rig and keeps it in step, without importing the simulator."""

import math

from pydantic import NonNegativeFloat, NonNegativeInt

from levitune.experiments.kind import ActorSpec, Simulated
from levitune.protocol.messages import Done, Request

RIG = "rig"
CAMERA_DRIVER = "levitune.sim.drivers:SimulatedCamera"
GENERATOR_DRIVER = "levitune.sim.drivers:SimulatedGenerator"
_REFERENCE_HZ = 3.72e6
_PLACE_IN_BAND = 0.44


class BeginExperiment(Request[Done]):
    """Opens each acquisition. It lets a rig that was restarted catch up with the run."""

    completed: NonNegativeInt
    elapsed_s: NonNegativeFloat


def rig_spec(
    seed: int,
    simulation: Simulated,
    band_hz: tuple[float, float] = (0, math.inf),
    amplitude_vpp: float | None = None,
) -> ActorSpec:
    """If the band leaves out the reference resonance, the default resonance moves into it."""
    truth, (low_hz, high_hz) = dict(simulation.truth), band_hz
    if not low_hz <= _REFERENCE_HZ <= high_hz:
        truth.setdefault("resonance_hz", low_hz + _PLACE_IN_BAND * (high_hz - low_hz))
    if amplitude_vpp is not None:
        truth.setdefault("reference_vpp", amplitude_vpp)
    config = {"simulation": truth, "seed": seed, "real_time": simulation.real_time}
    return ActorSpec(RIG, "levitune.sim.rig:RigActor", config)
