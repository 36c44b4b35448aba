"""Rates recovered from recordings that are assembled from photographs of real beads.

The photographs are two focus stacks from PyTweezers (J. van Noort). They may not be redistributed,
so give the folder that holds ``defocus/``.
"""

import argparse
import tempfile
from pathlib import Path

from tests.rig.real_beads import NODE_UM, rates_found

RATES_PER_S = [2, 5, 12, 30]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    for name in NODE_UM:
        with tempfile.TemporaryDirectory() as folder:
            found = rates_found(data, name, Path(folder), RATES_PER_S)
        for truth, rate in zip(RATES_PER_S, found, strict=True):
            print(f"bead {name}: {truth:3} /s comes back as {rate:6.2f} ({rate / truth - 1:+.1%})")


if __name__ == "__main__":
    main()
