"""Hold, release and probe, as requests to the generator, the camera and the tracker."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from levitune.bayes.contract import Observation, Setting
from levitune.instruments import messages as ask
from levitune.protocol.messages import Reply, Request
from levitune.vision.settings import Tracking

_MARGIN_S = 30.0


class Call(Protocol):
    async def __call__(
        self, role: str, request: Request[Reply], timeout_s: float | None = None
    ) -> Reply: ...


@dataclass(frozen=True)
class Acquired:
    observation: Observation
    """Its `elapsed_s` is the reading of the instruments' clock."""
    description: str
    """The tracker's account, for people."""


def hold_frequencies_hz(setting: Setting) -> tuple[float, ...]:
    steps = int(setting.get("hold_steps", 1))
    shares = np.linspace(-0.5, 0.5, steps) if steps > 1 else np.zeros(1)
    return tuple((setting["hold_frequency_hz"] + setting.get("hold_span_hz", 0) * shares).tolist())


async def hold_release_probe(
    call: Call,
    setting: Setting,
    tracking: Tracking,
    max_on_s: float,
    stage: Callable[[str], object] = lambda name: None,
) -> Acquired:
    """One experiment. It ends holding again, unless there are no probe frames: then it ends off.

    With a hold of no length, the output must be on already.
    """
    hold_hz, frames = hold_frequencies_hz(setting), int(setting["frames"])
    rate_hz, release_s = setting["frame_rate_hz"], setting["release_s"]
    probe_vpp = setting.get("amplitude_vpp")
    hold_vpp = setting.get("hold_amplitude_vpp", probe_vpp)

    stage("hold")
    await call("tracker", ask.StartTracking(tracking=tracking))
    if setting["hold_s"]:
        hold = ask.Hold(
            frequencies_hz=hold_hz, duration_s=setting["hold_s"], amplitude_vpp=hold_vpp
        )
        await call("generator", hold, max_on_s + _MARGIN_S)
    await call("camera", ask.StartFilming(frame_rate_hz=rate_hz))

    stage("release")
    release = ask.Release(frequency_hz=setting["frequency_hz"], amplitude_vpp=probe_vpp)
    released = await call("generator", release)
    fall = ask.FilmFall(off_s=released.off_s, release_s=release_s)
    await call("camera", fall, _patience_s(release_s, 10 * release_s))

    onset_s = confirmed_s = released.off_s + release_s
    if frames:
        stage("probe")
        probing = await call("generator", ask.Probe())
        onset_s, confirmed_s = probing.sent_s, probing.confirmed_s
    probe = ask.FilmProbe(onset_s=onset_s, frames=frames)
    filmed = await call("camera", probe, _patience_s(frames / rate_hz, frames))

    stage("tracking")
    if frames:
        await call("generator", ask.HoldAgain(frequencies_hz=hold_hz, amplitude_vpp=hold_vpp))
    await call("camera", ask.Deliver())
    tracked = await call("tracker", ask.FinishTracking(time_s=filmed.time_s - onset_s))

    achieved = {
        "frequency_hz": released.frequency_hz,
        "amplitude_vpp": released.amplitude_vpp,
        "frame_rate_hz": round(filmed.frame_rate_hz, 6),
        "release_s": onset_s - released.off_s,
        # The root mean square of a delay that is anywhere within the bracket.
        "onset_sd_s": math.hypot((confirmed_s - onset_s) / 3**0.5, filmed.time_sd_s),
    }
    if tracked.diameter_px:
        achieved["diameter_px"] = tracked.diameter_px
    dropped = {"frames: dropped by the camera": filmed.dropped} if filmed.dropped else {}
    observation = Observation(
        setting | achieved, tracked.table, float(filmed.time_s[-1]), tracked.left_out | dropped
    )
    return Acquired(observation, tracked.description)


def _patience_s(duration_s: float, frames: float) -> float:
    """Allows for a camera at half its rate, and for a simulated one that renders large frames."""
    return _MARGIN_S + 2 * duration_s + 0.5 * frames
