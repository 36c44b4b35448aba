"""The figure that a run leaves in its directory."""

from pathlib import Path

from levitune.figures import catalogue
from levitune.figures.saved import SUMMARY, load_scene


def save_summary(directory: Path) -> Path:
    catalogue.save_summary(load_scene(directory), directory / SUMMARY)
    return directory / SUMMARY
