"""The same frames give the same digits."""

import os
import subprocess
import sys

FIT = """
import numpy as np
from levitune.vision.sizing.windows import Window, fit
rng, (y, x) = np.random.default_rng(0), np.mgrid[:50, :50]
image = 50 * np.exp(-((x - 24) ** 2 + (y - 25) ** 2) / 12) + rng.normal(100, 1, x.shape)
starts = rng.normal([24, 25, 0, 0], [0.5, 0.5, 0, 0], (20, 4))
print([column.tolist() for column in fit(image, starts, Window(17), 1.0)])
"""


def test_the_run_that_compiles_the_fit_agrees_with_those_that_load_it(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first = subprocess.check_output([sys.executable, "-c", FIT], env=environment)
    assert list(tmp_path.rglob("*.nbc"))
    assert subprocess.check_output([sys.executable, "-c", FIT], env=environment) == first
