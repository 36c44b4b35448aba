"""A fall and a rise of known depth, rendered for the tracking benchmarks."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from levitune.sim.render import render_spheres
from levitune.sim.settings import Optics
from levitune.vision.settings import Tracking
from levitune.vision.tracker import Tracker

DIAMETER_PX = 17
FOCUS_UM = 15.0
DRIFT_PX_PER_S = 0.2


@dataclass
class Scene:
    side_px: int
    time_s: np.ndarray
    xy_px: np.ndarray
    radius_um: np.ndarray
    defocus_um: np.ndarray
    """(frames, tracers)"""
    optics: Optics

    def frames(self, rng: np.random.Generator | None) -> Iterator[np.ndarray]:
        shape = (self.side_px, self.side_px)
        for time_s, defocus_um in zip(self.time_s, self.defocus_um, strict=True):
            x, y = (self.xy_px + DRIFT_PX_PER_S * time_s).T
            yield render_spheres(shape, x, y, defocus_um, self.radius_um, self.optics, rng)

    def tracer_at(self, x_px: np.ndarray, y_px: np.ndarray) -> np.ndarray:
        return np.hypot(x_px[:, None] - self.xy_px[:, 0], y_px[:, None] - self.xy_px[:, 1]).argmin(
            1
        )


def scene(
    rng: np.random.Generator,
    side_px: int,
    tracers: int,
    probe_frames: int = 100,
    release_s: float = 3.0,
    optics: Optics | None = None,
) -> Scene:
    """The reference rig's tracers, each somewhere in its own square of the frame."""
    across = int(np.ceil(np.sqrt(tracers)))
    pitch_px = side_px / across
    squares = np.column_stack(np.divmod(rng.permutation(across**2)[:tracers], across))
    xy_px = (squares + 0.5) * pitch_px + rng.uniform(-1, 1, (tracers, 2)) * (pitch_px / 2 - 22)
    scale = 1 + 0.03 * rng.normal(size=tracers)
    rate_per_s = 30 * np.exp(0.25 * rng.normal(size=tracers))
    time_s = np.r_[np.arange(-10 * release_s, 0) / 10, np.arange(probe_frames) / 700]
    t = time_s[:, None]
    fallen_s = np.where(t < 0, release_s + t, release_s * np.exp(-rate_per_s * np.maximum(t, 0)))
    defocus_um = FOCUS_UM + 6.1 * scale**2 * fallen_s
    return Scene(side_px, time_s, xy_px, 7.5 * scale, defocus_um, optics or Optics())


def tracked_sizes(
    truth: Scene, frames: Iterable[np.ndarray], only: np.ndarray | None = None
) -> np.ndarray:
    """levitune's sizes as (frames, tracers), from all the frames or those marked in ``only``."""
    tracker = Tracker(Tracking(diameter_px=DIAMETER_PX))
    for number, frame in enumerate(frames):
        if only is None or only[number]:
            tracker.add(frame, truth.time_s[number])
    table = tracker.finish().table
    sizes = np.full(truth.defocus_um.shape, np.nan)
    rows = np.searchsorted(truth.time_s, table["time_s"])
    sizes[rows, truth.tracer_at(table["x_px"], table["y_px"])] = table["size_px"]
    return sizes


def depth_errors_um(truth: Scene, sizes: np.ndarray) -> np.ndarray:
    """Each size's error as a depth, once every tracer has its own offset and gain.

    The tracers share one cubic in depth, so a curved response costs a measure nothing.
    """
    depth = truth.defocus_um - truth.defocus_um.mean()
    curve = np.polynomial.Polynomial.fit(depth.ravel(), (sizes - sizes[-1]).ravel(), 1)
    for _ in range(20):
        own = [np.polyfit(curve(z), s, 1) for z, s in zip(depth.T, sizes.T, strict=True)]
        gains, offsets = np.transpose(own)
        levelled = (sizes - offsets) / gains.mean() - (gains / gains.mean() - 1) * curve(depth)
        curve = np.polynomial.Polynomial.fit(depth.ravel(), levelled.ravel(), 3)
    return (levelled - curve(depth)) / curve.deriv()(depth)
