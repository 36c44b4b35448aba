"""Recordings assembled from photographs of a real bead at known distances from focus."""

import json

import numpy as np
import pandas as pd
import tifffile
from typer.testing import CliRunner

from levitune.cli.main import build_app

SPEED_UM_S = 6.1
DIFFUSION_UM2_S = 0.029
TWICE_K_PER_UM = 4 * np.pi * 3.7e6 / 1482e6
STEPS = 50
NODE_UM = {"007": 4.0, "153": 42.0}
"""Where the node lies in each stack. The first stack's stage is still starting up until 3 µm, and
the second bead is in focus at 36 µm."""
TRACKING = {"007": "", "153": "[tracking]\ndiameter_px = 25\n"}
"""The second bead is so faint that the estimate of its diameter takes in its outer rings."""
TILT_UM = 2.0
"""Across the row. Beads at one height would all show the same photograph, with its noise."""
SETTINGS = f"[tracer]\nsinking_speed_um_s = {SPEED_UM_S}\n[search]\nband_hz = [3.5e6, 4e6]\n"


class Bead:
    def __init__(self, shared_data, name, rng):
        folder = shared_data / "defocus"
        focus_um = pd.read_csv(folder / f"data_{name}_focus.csv").focus_um.to_numpy()
        focus_um, first = np.unique(focus_um, return_index=True)
        self._images = tifffile.imread(folder / f"data_{name}.tif")[first].astype(float)
        self._depth_um, self._rng = focus_um - NODE_UM[name], rng
        self.range_um = self._depth_um[-1] - TILT_UM

    def film(self, path, time_s, rate_per_s, beads):
        """Beads side by side, each shown by the photograph nearest to its depth."""
        depth_um = self._depths_um(time_s, rate_per_s, beads) + np.linspace(0, TILT_UM, beads)
        nearest = np.abs(depth_um[..., None] - self._depth_um).argmin(axis=-1)
        frames = np.concatenate(self._images[nearest].swapaxes(0, 1), axis=-1)
        frames += self._rng.normal(0, 1, frames.shape)
        tifffile.imwrite(path, frames.round().clip(0, 255).astype(np.uint8))

    def _depths_um(self, time_s, rate_per_s, beads):
        """The equation of motion with Brownian motion. The field is on from time zero."""
        depth_um, course_um = np.full(beads, SPEED_UM_S / 20), []
        step_s = (time_s[1] - time_s[0]) / STEPS
        kicks_um = self._rng.normal(
            0, (2 * DIFFUSION_UM2_S * step_s) ** 0.5, (len(time_s), STEPS, beads)
        )
        for now_s, kicks in zip(time_s, kicks_um, strict=True):
            course_um.append(depth_um)
            pull = rate_per_s / TWICE_K_PER_UM if now_s >= 0 else 0.0
            for kick_um in kicks:
                speed = SPEED_UM_S - pull * np.sin(TWICE_K_PER_UM * depth_um)
                depth_um = depth_um + speed * step_s + kick_um
        return np.array(course_um)


def levitune(*arguments):
    done = CliRunner().invoke(build_app(), [*map(str, arguments), "--json"], catch_exceptions=False)
    return json.loads(done.stdout)


def rates_found(shared_data, name, folder, rates_per_s, beads=6, seed=0):
    """``calibrate`` on a long fall, then ``analyze`` on one video for each rate."""
    bead, config = Bead(shared_data, name, np.random.default_rng(seed)), folder / "rig.toml"
    config.write_text(SETTINGS + TRACKING[name])
    bead.film(folder / "fall.tif", np.arange(0, bead.range_um / SPEED_UM_S, 1 / 20), 0.0, beads)
    fall = (folder / "fall.tif", "--frame-rate", 20, "--out", folder / "calibration")
    levitune("calibrate", *fall, "--config", config)

    found = []
    for rate_per_s in rates_per_s:
        frame_rate_hz, release_s = 5 * rate_per_s, 3.0
        time_s = np.arange(-round(release_s * frame_rate_hz), 40) / frame_rate_hz
        bead.film(folder / "probe.tif", time_s, rate_per_s, beads)
        (folder / "recordings.csv").write_text(
            "video,frequency_hz,frame_rate_hz,onset_s,release_s\n"
            f"probe.tif,3.7e6,{frame_rate_hz},{release_s},{release_s}\n"
        )
        result = levitune("analyze", folder / "recordings.csv", "--config", config)
        found.append(result["experiments"][0]["rate_per_s"])
    return found
