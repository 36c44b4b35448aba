"""Depth noise of levitune's size and of trackpy's, on the same rendered frames.

trackpy is given its best of a grid of settings, chosen on these very frames, and the true position
of every tracer to start from. Both are allowed a curved response and each tracer's own offset and
gain. The bound is Cramér–Rao's, for one frame with all else about the sphere known.
"""

import argparse
import itertools
import secrets

import numpy as np
import trackpy
from benchmarks.tracking_scene import DRIFT_PX_PER_S, depth_errors_um, scene, tracked_sizes
from trackpy.refine.center_of_mass import refine_com_arr

from levitune.sim.render import depth_bound_um
from levitune.sim.settings import Optics

DIAMETERS_PX = (9, 11, 13, 15, 17, 21)
NOISE_SIZES_PX = (0.3, 0.5, 1.0)
THRESHOLDS = (1, 4)
SMOOTHING = (1, 2)  # diameters
DEFAULTS = (1.0, 1, 1)


def trackpy_sizes(truth, frames, diameter, noise_size, threshold, smoothing):
    """The steps of ``trackpy.locate`` that set its size: the band-pass and the refinement."""
    sizes = []
    for frame, time_s in zip(frames, truth.time_s, strict=True):
        image = frame if truth.optics.appearance == "bright" else trackpy.invert_image(frame)
        filtered = trackpy.bandpass(image, noise_size, smoothing * diameter | 1, threshold)
        starts = np.rint(truth.xy_px + DRIFT_PX_PER_S * time_s)[:, ::-1]
        sizes.append(refine_com_arr(image, filtered, diameter // 2, starts, engine="numba")[:, 3])
    return np.array(sizes)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    seed = parser.parse_args().seed
    print(f"seed {seed}")
    for appearance in ("dark", "bright", "ringed"):
        rng = np.random.default_rng(seed)
        truth = scene(rng, 256, 20, optics=Optics(appearance=appearance))
        frames = list(truth.frames(rng))
        depths_um = np.quantile(truth.defocus_um, np.arange(0.025, 1, 0.05))
        bound = np.sqrt(np.mean([depth_bound_um(z, optics=truth.optics) ** 2 for z in depths_um]))
        ours = depth_errors_um(truth, tracked_sizes(truth, frames)).std()
        theirs = {
            choice: depth_errors_um(truth, trackpy_sizes(truth, frames, *choice)).std()
            for choice in itertools.product(DIAMETERS_PX, NOISE_SIZES_PX, THRESHOLDS, SMOOTHING)
        }
        print(f"{appearance}: bound {bound:.2f} µm, levitune {ours:.2f} µm ({ours / bound:.2f} ×)")
        rivals = {
            "the same diameter": (17, *DEFAULTS),
            "its best diameter": min(((d, *DEFAULTS) for d in DIAMETERS_PX), key=theirs.get),
            "its best settings": min(theirs, key=theirs.get),
        }
        for name, choice in rivals.items():
            noise_um = theirs[choice]
            print(f"  trackpy at {name} {choice}: {noise_um:.2f} µm, {noise_um / ours:.1f} × ours")
    print("Settings are (diameter, noise size, threshold, smoothing in diameters). Target: 3 ×.")


if __name__ == "__main__":
    main()
