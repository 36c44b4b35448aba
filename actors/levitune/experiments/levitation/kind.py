"""The levitation experiment: its settings, its actors, and what the instruments allow."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from levitune.base.errors import InputError
from levitune.bayes.contract import Observation, Science, Setting, Unusable
from levitune.experiments.kind import ActorSpec, Bench, Derived, Kind, Prepared, Simulated
from levitune.experiments.levitation.sequence import hold_release_probe
from levitune.experiments.levitation.simulated_rig import (
    CAMERA_DRIVER,
    GENERATOR_DRIVER,
    RIG,
    BeginExperiment,
    rig_spec,
)
from levitune.experiments.registry import Plan, read_plan
from levitune.experiments.settings import RunSettings
from levitune.instruments import messages as ask
from levitune.instruments.settings import CameraSettings, GeneratorSettings
from levitune.levitation.conditions import CLOCK
from levitune.levitation.holding.values import HoldSettings
from levitune.levitation.pace import FALL_RATE_HZ
from levitune.levitation.settings import CellSettings
from levitune.records import layout
from levitune.vision.settings import Tracking

MAX_RECORDING_BYTES = 8 << 30
_SIMULATED_GENERATOR = GeneratorSettings(
    driver=GENERATOR_DRIVER, amplitude_vpp=5.0, max_amplitude_vpp=10.0, load="50"
)
_USUAL_RELEASE_S = 10.0
_PROBE_SHARE = 0.8  # of the maximum on-time
_RATE_TOLERANCE = 0.97


class LevitationSettings(RunSettings, CellSettings):
    tracking: Tracking = Tracking()
    generator: GeneratorSettings | None = None
    camera: CameraSettings | None = None
    hold: HoldSettings = HoldSettings()
    frame_bytes: int = Field(default=512 * 512, ge=1)
    """For the check of disk space. A run fills it in from its camera."""

    @field_validator("generator", "camera", mode="before")
    @classmethod
    def _not_yet_filled_in(cls, section: Any) -> Any:
        return None if section == {} else section

    @model_validator(mode="after")
    def _curve_fits_the_tracking(self) -> Self:
        measured_px = self.response and self.response.diameter_px
        if measured_px and measured_px != self.tracking.diameter_px:
            raise ValueError(
                f"[response] holds only for tracking.diameter_px = {measured_px:g}; "
                "set that, or delete [response] and calibrate again"
            )
        return self

    @model_validator(mode="after")
    def _amplitudes_are_allowed(self) -> Self:
        if self.search.amplitude_vpp is None:
            return self
        if self.generator is None:
            raise ValueError("search.amplitude_vpp needs the amplitude and limit of [generator]")
        if self.search.amplitude_vpp[1] > self.generator.max_amplitude_vpp:
            raise ValueError(
                f"search.amplitude_vpp reaches {self.search.amplitude_vpp[1]:g} Vpp, which is over "
                f"generator.max_amplitude_vpp ({self.generator.max_amplitude_vpp:g})"
            )
        return self

    @property
    def reference_vpp(self) -> float | None:
        return self.generator.amplitude_vpp if self.generator else None

    def generator_in_use(self, simulated: bool) -> GeneratorSettings:
        """Whatever hardware the settings name, a simulation leaves it alone."""
        if not simulated:
            return self.require_generator()
        harmless = {"driver": GENERATOR_DRIVER, "lift_s": 0.0}
        return (self.generator or _SIMULATED_GENERATOR).model_copy(update=harmless)

    def require_generator(self) -> GeneratorSettings:
        if self.generator is None:
            raise InputError(
                "the settings need resource, amplitude_vpp, max_amplitude_vpp and load under "
                "[generator]; the file that `levitune init` writes explains them"
            )
        return self.generator

    def require_camera(self) -> CameraSettings:
        if self.camera is None:
            raise InputError(
                'the settings need a driver under [camera]: "pylon", "micromanager" or "replay"'
            )
        return self.camera

    def usable_rates_hz(self, camera: ask.CameraReport) -> tuple[float, float]:
        """The part of ``search.frame_rate_hz`` that the camera and the on-time allow."""
        wanted, claimed = self.search.frame_rate_hz, camera.info.frame_rate_hz
        fastest_hz = min(wanted[1], claimed[1])
        if camera.reached_hz < _RATE_TOLERANCE * fastest_hz:
            fastest_hz = float(f"{camera.reached_hz:.3g}")
        if max(wanted[0], claimed[0]) > fastest_hz:
            raise InputError(
                f"search.frame_rate_hz is {wanted[0]:g} to {wanted[1]:g}, but the camera delivers "
                f"{claimed[0]:g} to {max(fastest_hz, camera.reached_hz):g} frames/s; change it, or "
                "shorten camera.exposure_ms, or choose a smaller camera.region_px"
            )
        max_on_s = (self.generator or _SIMULATED_GENERATOR).max_on_s
        in_time_hz = self.search.frames / (_PROBE_SHARE * max_on_s)
        if in_time_hz > fastest_hz:
            raise InputError(
                f"{self.search.frames} frames at {fastest_hz:g} frames/s do not fit into "
                f"generator.max_on_s ({max_on_s:g} s); raise that, or lower search.frames"
            )
        return max(wanted[0], claimed[0], in_time_hz), fastest_hz


class Levitation(Kind[LevitationSettings]):
    Settings = LevitationSettings
    simulation_model = "levitune.sim.settings:Simulation"
    changeable = (
        "generator.resource",
        "generator.visa_library",
        "generator.timeout_s",
        "camera.serial",
        "camera.timeout_s",
        "hold.thermometer",
        "hold.frames_mb",
    )
    raw_files = (layout.FRAMES, layout.FRAME_TIMES)

    def science(self) -> Science[Any]:
        from levitune.levitation.methods import cell_science

        return cell_science(self.settings)

    def actors(self, seed: int, simulation: Simulated | None) -> list[ActorSpec]:
        generator = self.settings.generator_in_use(simulated=simulation is not None)
        if simulation is None:
            camera, rig = self.settings.require_camera(), []
        else:
            camera = CameraSettings(driver=CAMERA_DRIVER)
            rig = [
                rig_spec(seed, simulation, self.settings.search.band_hz, generator.amplitude_vpp)
            ]
        driven = ask.GeneratorConfig(generator=generator, band_hz=self.settings.search.band_hz)
        calls = tuple(spec.role for spec in rig)
        return [
            *rig,
            ActorSpec("generator", "levitune.actors.generator:GeneratorActor", driven, calls),
            ActorSpec("camera", "levitune.actors.camera:CameraActor", camera, ("tracker", *calls)),
            ActorSpec("tracker", "levitune.actors.tracker:TrackerActor", self.settings.tracking),
        ]

    async def prepare(self, bench: Bench) -> Prepared[LevitationSettings]:
        settings, search = self.settings, self.settings.search
        generator = await bench.call("generator", ask.DescribeGenerator())
        camera = await bench.call(
            "camera", ask.DescribeCamera(frame_rate_hz=search.frame_rate_hz[1])
        )
        info = camera.info
        frame_bytes = info.height_px * info.width_px * -(-info.bit_depth // 8)
        if search.frames * frame_bytes > MAX_RECORDING_BYTES:
            raise InputError(
                f"{search.frames} frames of {info.width_px} × {info.height_px} pixels are over the "
                f"limit of {MAX_RECORDING_BYTES >> 30} GB a recording; lower search.frames"
            )
        rates_hz = settings.usable_rates_hz(camera)
        narrowed = search.model_copy(update={"frame_rate_hz": rates_hz})
        update: dict[str, Any] = {"search": narrowed, "frame_bytes": frame_bytes}
        if generator.driver == GENERATOR_DRIVER and settings.camera is not None:
            update["response"] = None  # it was measured on the real microscope
        instruments = {
            "generator": generator.model_dump(mode="json"),
            "camera": info.model_dump(mode="json") | {"reached_hz": camera.reached_hz},
        }
        return Prepared(settings.model_copy(update=update), instruments)

    async def acquire(self, bench: Bench, setting: Setting) -> Observation:
        generator = await bench.call("generator", ask.DescribeGenerator())
        if simulated := generator.driver == GENERATOR_DRIVER:
            begin = BeginExperiment(completed=bench.completed, elapsed_s=bench.elapsed_s)
            await bench.call(RIG, begin)

        def stage(name: str) -> None:
            bench.stage(name)
            if name == "tracking":
                bench.mark("last_frame")

        acquired = await hold_release_probe(
            bench.call,
            setting,
            self._tracking_after(bench.previous),
            (self.settings.generator or _SIMULATED_GENERATOR).max_on_s,
            stage,
        )
        if not len(acquired.observation.table["particle"]):
            unseen = "" if bench.completed else "No resonance was seen. "
            raise Unusable(
                "no tracer could be followed, most likely because nothing lifted them off the "
                f"floor. {unseen}Move or narrow search.band_hz, or raise the amplitude. If the "
                "cell should be lifting them, `levitune doctor` shows what the camera sees. "
                + acquired.description
            )
        if simulated:
            return acquired.observation
        dated = acquired.observation.setting | {CLOCK: round(time.time(), 3)}
        return replace(acquired.observation, setting=dated, elapsed_s=None)

    async def attach(self, bench: Bench) -> None:
        await bench.call("tracker", ask.SaveRecording(folder=str(bench.folder)))

    def derive(self, folder: Path, setting: Setting, previous: Setting) -> Derived:
        from levitune.experiments.levitation.tracked_recording import track_again

        recording = track_again(folder, self._tracking_after(previous))
        if recording.tracks.diameter_px != setting.get("diameter_px"):  # another version's estimate
            recording = track_again(folder, self._tracking_after(setting))
        return Derived(recording.table(), recording.preview())

    def bytes_per_experiment(self) -> int:
        search = self.settings.search
        frames = search.frames + FALL_RATE_HZ * (search.release_s or _USUAL_RELEASE_S)
        return int(frames * self.settings.frame_bytes)

    def _tracking_after(self, previous: Setting) -> Tracking:
        """Sizes compare between experiments only at one diameter, so the first estimate stays."""
        tracking = self.settings.tracking.for_method(self.settings.method)
        diameter_px = tracking.diameter_px or previous.get("diameter_px")
        return tracking.model_copy(update={"diameter_px": diameter_px})


def read_levitation_plan(
    path: Path | None, simulated: bool = False, seed: int | None = None
) -> Plan:
    """For the commands that know no other kind of experiment."""
    plan = read_plan(path, simulated=simulated, seed=seed)
    if not isinstance(plan.kind, Levitation):
        raise InputError(f"{path} describes an experiment of another kind than levitation")
    return plan
