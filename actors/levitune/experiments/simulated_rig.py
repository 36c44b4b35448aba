"""How a run starts the simulated rig and keeps it in step, without importing the simulator."""

from pydantic import NonNegativeFloat, NonNegativeInt

from levitune.experiments.kind import ActorSpec, Simulated
from levitune.protocol.messages import Done, Request

RIG = "rig"
CAMERA_DRIVER = "levitune.sim.drivers:SimulatedCamera"
GENERATOR_DRIVER = "levitune.sim.drivers:SimulatedGenerator"


class BeginExperiment(Request[Done]):
    """Opens each acquisition. It lets a rig that was restarted catch up with the run."""

    completed: NonNegativeInt
    elapsed_s: NonNegativeFloat


def rig_spec(seed: int, simulation: Simulated) -> ActorSpec:
    config = {"simulation": simulation.truth, "seed": seed, "real_time": simulation.real_time}
    return ActorSpec(RIG, "levitune.sim.rig:RigActor", config)
