"""Blind fits of real velocities, beside published orbits.

python -m benchmarks.orbit_published FOLDER

The folder holds tables of the NASA Exoplanet Archive, and radvel's example of HD 164922. The orbits
are those of the California Legacy Survey (Rosenthal et al. 2021), which had more data. WASP-19's
period is from its transits.
"""

import argparse
from pathlib import Path

from levitune.api import fit_velocities
from levitune.figures.wording import estimate_row, remarks

TABLES = {
    "UID_0113357_RVC_001.tbl": "51 Peg: 4.230797 d, 55.73 m/s",
    "UID_0116906_RVC_001.tbl": "HD 222582: 572.54 d, 303.8 m/s",
    "UID_0300095_RVC_001.tbl": "WASP-19: 0.7888 d",
    "UID_0009683_RVC_007.tbl": "HD 12661: 262.4 and 1697 d; 73.6 and 30.0 m/s",
    "UID_0027253_RVC_011.tbl": "HD 38529: 2133 and 14.31 d; 168.1 and 57.3 m/s",
    "UID_0027253_RVC_005.tbl": "HD 38529, a short table",
    "UID_0026381_RVC_003.tbl": "HD 37124: 154.3, 888 and 1768 d; 28.3, 15.9 and 13.0 m/s",
    "UID_0113421_RVC_009.tbl": "HD 217107: 7.127 and 5141 d; 141.9 and 53.1 m/s",
    "164922_fixed.txt": "HD 164922: 1198, 75.82, 41.76 and 12.46 d; 7.0, 2.3, 2.1 and 1.4 m/s",
}
SAID = ("Hypotheses", "Check", "Note: There may", "Note: The velocities drift")


def main(folder, seed):
    for name, published in TABLES.items():
        result = fit_velocities(folder / name, seed=seed).result
        print(f"\n{published}")
        for planet in result.planets:
            print("  " + "; ".join(" ".join(estimate_row(*each)[:2]) for each in planet.items()))
        print("\n".join(f"  {text}" for text, _ in remarks(result) if text.startswith(SAID)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    main(**vars(parser.parse_args()))
