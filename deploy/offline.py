"""Carry levitune, at its pinned versions, to a machine with no internet.

    python deploy/offline.py pack KIT [EXTRA ...]   from the source tree, on a connected machine
    python KIT/offline.py install [FOLDER]          on the offline one; by default into KIT/venv

Both machines need the same operating system, processor type and minor version of Python.
"""

import argparse
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

HERE = Path(__file__).resolve().parent
MACHINE = f"Python {sysconfig.get_python_version()} on {sysconfig.get_platform()}"


def pip(python: str | Path, *arguments: str | Path) -> None:
    if status := subprocess.call([python, "-m", "pip", "--disable-pip-version-check", *arguments]):
        sys.exit(status)


def pack(kit: Path, extras: list[str]) -> None:
    if kit.exists():
        sys.exit(f"{kit} exists already")
    chosen = f"[{','.join(extras)}]" if extras else ""
    pins, wheels = HERE.parent / "constraints.txt", kit / "wheels"
    pip(sys.executable, "wheel", "-c", pins, "-w", wheels, f"{HERE.parent}{chosen}")
    shutil.copytree(HERE, kit, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*", "__*"))
    (kit / "requirements.txt").write_text(f"# {MACHINE}\nlevitune{chosen}\n")


def install(folder: Path) -> None:
    requirements = HERE / "requirements.txt"
    if not requirements.exists():
        sys.exit(f"{HERE} is not a kit. Make one with `pack`, and run the copy inside it.")
    if (packed := requirements.read_text().splitlines()[0].removeprefix("# ")) != MACHINE:
        sys.exit(f"this kit is for {packed}, and this is {MACHINE}")
    venv.create(folder, with_pip=True)
    scripts = Path(sysconfig.get_path("scripts", "venv", {"base": str(folder)}))
    pip(scripts / "python", "install", "--no-index", "-f", HERE / "wheels", "-r", requirements)
    print(f"Installed. Try it with: {scripts / 'levitune'} simulate")


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    packing, installing = commands.add_parser("pack"), commands.add_parser("install")
    packing.add_argument("kit", type=Path)
    packing.add_argument("extras", nargs="*")
    installing.add_argument("folder", type=Path, nargs="?", default=HERE / "venv")
    options = parser.parse_args()
    if options.command == "pack":
        pack(options.kit, options.extras)
    else:
        install(options.folder.absolute())


if __name__ == "__main__":
    main()
