"""Memory and time of ``levitune track`` on a 5 GB video, and on a tenth and a hundredth of it.

The videos hold 60 tracers in 1024 × 1024 pixels. They are written to the temporary folder, one at
a time, and removed.
"""

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
import numpy as np
import psutil
import tifffile
from benchmarks.tracking_scene import DIAMETER_PX, scene

from levitune.vision.recording import track_footage
from levitune.vision.settings import Tracking
from levitune.vision.tracker import warm_up

TRACERS = 60


def write(path, cycle, count):
    frames = itertools.islice(itertools.cycle(cycle), count)
    if path.suffix == ".tif":
        tifffile.imwrite(path, frames, shape=(count, *cycle[0].shape), dtype="u1", bigtiff=True)
        return
    with av.open(str(path), "w") as container:
        stream = container.add_stream("rawvideo", rate=100, pix_fmt="gray")
        stream.height, stream.width = cycle[0].shape
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "gray")))
        container.mux(stream.encode())


def run_command(video):
    """Seconds, peak resident bytes and rows of the real command."""
    command = [
        sys.executable,
        "-m",
        "levitune.cli",
        "track",
        video,
        "--json",
        "--frame-rate",
        "100",
    ]
    command += ["--diameter", str(DIAMETER_PX), "--out", video.with_suffix(".csv")]
    start, peak = time.perf_counter(), 0
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.01)
        return time.perf_counter() - start, peak, json.load(process.stdout)["rows"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=5.0)
    parser.add_argument("--format", choices=["avi", "tif"], default="avi")
    arguments = parser.parse_args()
    rng = np.random.default_rng()
    cycle = list(scene(rng, 1024, TRACERS, probe_frames=70).frames(rng))
    warm_up()
    tracking_s = []
    for share in (0.01, 0.1, 1):
        count = int(np.ceil(share * arguments.gigabytes * 1e9 / cycle[0].nbytes))
        with tempfile.TemporaryDirectory() as folder:
            video = Path(folder) / f"film.{arguments.format}"
            write(video, cycle, count)
            seconds, peak, rows = run_command(video)
            start = time.process_time()
            track_footage(video, Tracking(diameter_px=DIAMETER_PX), 100)
            tracking_s.append(time.process_time() - start)
            print(
                f"{video.stat().st_size / 1e9:5.2f} GB, {count} frames: {rows} of "
                f"{count * TRACERS} rows in {seconds:.1f} s and {peak / 1e6:.0f} MB; "
                f"{tracking_s[-1]:.2f} s of processor without start-up",
                flush=True,
            )
    ratios = " and ".join(f"{b / a:.1f}" for a, b in itertools.pairwise(tracking_s))
    print(f"Ten times the frames take {ratios} times as long (target about 10, and under 1000 MB)")


if __name__ == "__main__":
    main()
