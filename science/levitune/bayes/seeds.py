"""Random numbers that depend only on the run's seed, the cycle and the stage."""

import zlib

import numpy as np


def stage_rng(seed: int, cycle: int, stage: str) -> np.random.Generator:
    """`cycle` is the number of experiments completed so far."""
    return np.random.default_rng([seed, cycle, zlib.crc32(stage.encode())])
