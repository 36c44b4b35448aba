"""The next experiment: frequency, frame rate and release together, by expected information."""

import math
from itertools import product
from statistics import fmean

import numpy as np

from levitune.bayes.contract import Posterior, Proposal
from levitune.levitation.geometry import Geometry
from levitune.levitation.planning.hold import Hold, plan_hold
from levitune.levitation.planning.precision import precisions
from levitune.levitation.posterior import Detail
from levitune.levitation.settings import CellSettings, Search
from levitune.resonance.belief import NO_PEAK
from levitune.resonance.design.scores import Options, candidates_hz, score

_FRAME_RATES_PER_DECADE = 4
_RELEASES, _HURRIED_RELEASES = (1.0, 1.5, 2.0), (0.35, 0.6, 1.0, 1.5, 2.0)  # in usual falls
_DEEPEST_RELEASE = 0.8  # of the usable depth, since tracers may sink faster than expected
_PRICE_OF_A_SECOND = 0.003  # tracers clump, so of two equal designs the shorter is better
_OVERHEAD_S = 1.0
_HOLD_DRAWS = 400


def next_hold(settings: CellSettings, geometry: Geometry, detail: Detail) -> Hold:
    belief = detail.belief
    peaked = (belief.hypothesis != NO_PEAK).astype(float)
    index = belief.pick(_HOLD_DRAWS, np.random.default_rng(0), peaked)
    curves, resonance_hz = belief.cells.curves[index], belief.resonance_hz[index]
    return plan_hold(settings, geometry, curves, resonance_hz, informed=detail.rig.experiments > 0)


def design(
    settings: CellSettings, geometry: Geometry, posterior: Posterior, frequency_hz: float | None
) -> Proposal:
    search, detail = settings.search, Detail.read(posterior.detail)
    hold, choices = next_hold(settings, geometry, detail), _choices(search, geometry)
    kappa = geometry.kappa_per_hz * fmean(search.band_hz)
    tables = [precisions(detail.rig, geometry, kappa, search.frames, *each) for each in choices]
    mean, single, unsafe_below = (np.array(column) for column in zip(*tables, strict=True))
    frame_rate_hz, release_s = np.array(choices).T
    duration_s = hold.duration_s + release_s + search.frames / frame_rate_hz + _OVERHEAD_S
    worth = (
        duration_s.min() / duration_s
        if search.per_second
        else np.exp(-_PRICE_OF_A_SECOND * duration_s)
    )
    scores = score(
        detail.belief,
        np.array([frequency_hz]) if frequency_hz else candidates_hz(search.band_hz, detail.belief),
        Options(mean, single, detail.rig.tracers, unsafe_below, worth),
        search.aim,
    )
    utility = {
        "frequency_hz": scores.frequency_hz,
        "frame_rate_hz": frame_rate_hz[scores.option],
        "release_s": release_s[scores.option],
        "expected_bits": scores.expected_bits,
        "aimed_bits": scores.aimed_bits,
    }
    best = {name: float(column[scores.aimed_bits.argmax()]) for name, column in utility.items()}
    setting = {
        "frequency_hz": best["frequency_hz"],
        "frame_rate_hz": best["frame_rate_hz"],
        "frames": float(search.frames),
        "release_s": best["release_s"],
    }
    return Proposal(setting | hold.setting(), best["expected_bits"], utility)


def _choices(search: Search, geometry: Geometry) -> list[tuple[float, float]]:
    """The frame rates and releases on offer."""
    low, high = search.frame_rate_hz
    count = 1 + math.ceil(_FRAME_RATES_PER_DECADE * math.log10(high / low))
    frame_rates = np.clip([float(f"{f:.2g}") for f in np.geomspace(low, high, count)], low, high)
    shares = _HURRIED_RELEASES if search.per_second else _RELEASES
    longest_s = _DEEPEST_RELEASE * geometry.usable_depth_s
    releases = [float(f"{min(share * geometry.usual_fall_s, longest_s):.2g}") for share in shares]
    return list(product(frame_rates.tolist(), [search.release_s] if search.release_s else releases))
