"""The next experiment: frequency, frame rate and release together, by expected information."""

import math
from dataclasses import replace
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
    curves, step_hz = belief.cells.curves[index], belief.step_hz[index]
    curves = replace(
        curves,
        centre_hz=curves.centre_hz + step_hz,
        second_centre_hz=curves.second_centre_hz + step_hz,
    )
    resonance_hz = belief.resonance_hz[index] + step_hz
    return plan_hold(settings, geometry, curves, resonance_hz, informed=detail.rig.experiments > 0)


def design(
    settings: CellSettings, geometry: Geometry, posterior: Posterior, frequency_hz: float | None
) -> Proposal:
    search, detail = settings.search, Detail.read(posterior.detail)
    hold, choices = next_hold(settings, geometry, detail), _choices(search, geometry)
    kappa = geometry.kappa_per_hz * fmean(search.band_hz)
    known = [precisions(detail.rig, geometry, kappa, search.frames, *each) for each in choices]
    mean, single, unsafe_below = (np.array(column) for column in zip(*known, strict=True))
    frame_rate_hz, release_s = np.array(choices).T
    duration_s = hold.duration_s + release_s + search.frames / frame_rate_hz + _OVERHEAD_S
    worth = (
        duration_s.min() / duration_s
        if search.per_second
        else np.exp(-_PRICE_OF_A_SECOND * duration_s)
    )
    options = Options(mean, single, detail.rig.tracers, unsafe_below, worth)
    on_offer_hz = (
        np.array([frequency_hz]) if frequency_hz else candidates_hz(search.band_hz, detail.belief)
    )
    tables = []
    for amplitude_vpp, log_drive in _amplitudes(settings):
        scores = score(detail.belief, on_offer_hz, options, search.aim, log_drive)
        tables.append(
            {
                "frequency_hz": scores.frequency_hz,
                "frame_rate_hz": frame_rate_hz[scores.option],
                "release_s": release_s[scores.option],
                **(
                    {"amplitude_vpp": np.full(len(on_offer_hz), amplitude_vpp)}
                    if amplitude_vpp
                    else {}
                ),
                "expected_bits": scores.expected_bits,
                "aimed_bits": scores.aimed_bits,
            }
        )
    chosen = np.argmax([table["aimed_bits"] for table in tables], axis=0)
    utility = {name: np.choose(chosen, [table[name] for table in tables]) for name in tables[0]}
    best = {name: float(column[utility["aimed_bits"].argmax()]) for name, column in utility.items()}
    setting = {
        "frequency_hz": best["frequency_hz"],
        "frame_rate_hz": best["frame_rate_hz"],
        "frames": float(search.frames),
        "release_s": best["release_s"],
    }
    if search.amplitude_vpp and settings.reference_vpp:
        setting["amplitude_vpp"] = best["amplitude_vpp"]
        setting["hold_amplitude_vpp"] = settings.reference_vpp
    return Proposal(setting | hold.setting(), best["expected_bits"], utility)


def _amplitudes(settings: CellSettings) -> list[tuple[float | None, float | None]]:
    """Those on offer, in Vpp and as ln(V / V₀). Without a range there is no choice."""
    if not (settings.search.amplitude_vpp and settings.reference_vpp):
        return [(None, None)]
    low, high = settings.search.amplitude_vpp
    middle = min(max(float(f"{math.sqrt(low * high):.2g}"), low), high)
    return [(vpp, math.log(vpp / settings.reference_vpp)) for vpp in sorted({low, middle, high})]


def _choices(search: Search, geometry: Geometry) -> list[tuple[float, float]]:
    """The frame rates and releases on offer."""
    low, high = search.frame_rate_hz
    count = 1 + math.ceil(_FRAME_RATES_PER_DECADE * math.log10(high / low))
    frame_rates = np.clip([float(f"{f:.2g}") for f in np.geomspace(low, high, count)], low, high)
    shares = _HURRIED_RELEASES if search.per_second else _RELEASES
    longest_s = _DEEPEST_RELEASE * geometry.usable_depth_s
    releases = [float(f"{min(share * geometry.usual_fall_s, longest_s):.2g}") for share in shares]
    return list(product(frame_rates.tolist(), [search.release_s] if search.release_s else releases))
