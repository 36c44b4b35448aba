"""The public Python interface. Each name is imported when it is first used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from levitune.api.analysis import analyze
    from levitune.api.comparison import compare
    from levitune.api.explorer import Explorer
    from levitune.api.holding import Hold, hold
    from levitune.api.orbits import fit_astrometry, fit_velocities
    from levitune.api.results import Results, load
    from levitune.api.running import run, simulate
    from levitune.base.errors import InputError, RunError
    from levitune.bayes.contract import Unusable
    from levitune.bayes.stopping import Stop
    from levitune.bayes.user_model.model import Model
    from levitune.bayes.user_model.priors import (
        Distribution,
        LogNormal,
        LogUniform,
        Normal,
        Uniform,
    )
    from levitune.bayes.user_model.samples import Samples

__all__ = [
    "Distribution",
    "Explorer",
    "Hold",
    "InputError",
    "LogNormal",
    "LogUniform",
    "Model",
    "Normal",
    "Results",
    "RunError",
    "Samples",
    "Stop",
    "Uniform",
    "Unusable",
    "analyze",
    "compare",
    "fit_astrometry",
    "fit_velocities",
    "hold",
    "load",
    "run",
    "simulate",
]

_HOMES = {
    "api.analysis": ("analyze",),
    "api.comparison": ("compare",),
    "api.explorer": ("Explorer",),
    "api.holding": ("Hold", "hold"),
    "api.running": ("run", "simulate"),
    "api.orbits": ("fit_astrometry", "fit_velocities"),
    "api.results": ("Results", "load"),
    "base.errors": ("InputError", "RunError"),
    "bayes.contract": ("Unusable",),
    "bayes.user_model.model": ("Model",),
    "bayes.user_model.priors": ("Distribution", "LogNormal", "LogUniform", "Normal", "Uniform"),
    "bayes.user_model.samples": ("Samples",),
    "bayes.stopping": ("Stop",),
}


def __getattr__(name: str) -> Any:
    # Every actor of a run imports the user's module, and so this one.
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"levitune.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
