"""Time to track 100 frames of 1024 × 1024 with 60 tracers, beside trackpy's batch and link.

Both start from frames in memory, with their code already compiled. trackpy has numba and every
core, and is timed with and without worker processes, of which the faster counts. levitune has one
core.
"""

import os
import time

import numpy as np
import trackpy
from benchmarks.tracking_scene import DIAMETER_PX, scene

from levitune.vision.settings import Tracking
from levitune.vision.tracker import Tracker, warm_up

TRACERS = 60
ROUNDS = 3


def with_levitune(frames, time_s):
    tracker = Tracker(Tracking(diameter_px=DIAMETER_PX))
    for frame, at_s in zip(frames, time_s, strict=True):
        tracker.add(frame, at_s)
    return len(tracker.finish().table["particle"])


def with_trackpy(frames, minmass, processes):
    features = trackpy.batch(
        frames, DIAMETER_PX, invert=True, minmass=minmass, engine="numba", processes=processes
    )
    return len(trackpy.link(features, 5, memory=3, link_strategy="numba"))


def timed(work, *arguments):
    start = time.perf_counter()
    rows = work(*arguments)
    return time.perf_counter() - start, rows


def main():
    rng = np.random.default_rng()
    truth = scene(rng, 1024, TRACERS, probe_frames=70)
    frames = list(truth.frames(rng))
    trackpy.quiet()
    warm_up()
    masses = trackpy.locate(frames[0], DIAMETER_PX, invert=True).mass
    minmass = masses.nlargest(TRACERS).min() / 2
    with_trackpy(frames[:2], minmass, 1)

    cores = os.cpu_count()
    theirs = {n: timed(with_trackpy, frames, minmass, n) for n in (1, cores)}
    theirs[cores] = min(theirs[cores], timed(with_trackpy, frames, minmass, cores))
    ours_s, rows = min(timed(with_levitune, frames, truth.time_s) for _ in range(ROUNDS))
    for processes, (seconds, found) in theirs.items():
        print(f"trackpy, {processes} processes  {seconds:7.3f} s  {found} rows")
    print(f"levitune, 1 process   {ours_s:7.3f} s  {rows} rows of {TRACERS * len(frames)}")
    print(f"levitune is {min(theirs.values())[0] / ours_s:.1f} times faster (target 30)")


if __name__ == "__main__":
    main()
