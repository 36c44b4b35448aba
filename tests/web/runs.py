"""A run directory as a crash at the very start leaves it."""

from levitune.records import events
from levitune.records.opening import create_run


def begun_run(path):
    settings = {"experiment": "levitation", "sample": "", "stop": {}}
    created = events.Created(seed=41, settings=settings, simulation=None, folder=None, versions={})
    create_run(path, created)
    return path
