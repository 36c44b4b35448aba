"""From summaries to a posterior: the competing hypotheses, their checks and what they imply."""

import math
from collections.abc import Sequence

import numpy as np
from pydantic import JsonValue

from levitune.base.values import Arrays
from levitune.bayes.contract import Check, Estimate, Findings, Posterior
from levitune.levitation import checks
from levitune.levitation.detail import design_detail, tracer_detail
from levitune.levitation.hypotheses import Account, blend, probabilities, weigh
from levitune.levitation.likelihood import Likelihood
from levitune.levitation.lineshape import HYPOTHESES, PARAMETERS, strongest_frequency_hz
from levitune.levitation.motion import Geometry
from levitune.levitation.physics import derived_quantities
from levitune.levitation.settings import CellSettings
from levitune.levitation.statuses import BOUND
from levitune.levitation.summary import Summary

_DRAWS = 2000
_SURPRISE = 3.5  # prior standard deviations


def infer(
    settings: CellSettings, summaries: Sequence[Summary], rng: np.random.Generator
) -> Posterior:
    geometry = Geometry.of(settings)
    likelihood = Likelihood(summaries, geometry)
    accounts = weigh(settings, likelihood, rng)
    chance = probabilities(accounts)
    hypotheses = {
        name: float(sum(p for p, a in zip(chance, accounts, strict=True) if a.hypothesis == name))
        for name in HYPOTHESES
    }
    drift_check, drifting = checks.drift(accounts)
    peaked = [drifting] if drifting else [a for a in accounts if a.hypothesis != "no_peak"]
    values = blend(peaked, _DRAWS, rng)
    best = drifting or accounts[chance.argmax()]
    derived = _derived(settings, likelihood, values, best, drifting is not None)
    criticism: list[Check] = []
    if summaries:
        criticism = [
            checks.trace_shape(summaries),
            checks.line_shape(likelihood, best),
            checks.spread(summaries),
            drift_check,
            checks.bad_tracks(summaries),
            checks.size_response(settings, values),
        ]
        if best.hypothesis != "no_peak":
            criticism.append(checks.band_edge(settings, values))

    everything = blend(accounts, 500, rng)
    latest = likelihood(everything) - Likelihood(summaries[:-1], geometry)(_fresh(everything))
    errors = np.array([account.population.log_evidence_sd for account in accounts])
    findings = Findings(
        parameters={name: Estimate.of(values[name]) for name in PARAMETERS},
        derived={name: Estimate.of(column) for name, column in derived.items()},
        log_evidence=float(np.logaddexp.reduce([account.log_weight for account in accounts])),
        log_evidence_sd=float(np.linalg.norm(chance * errors)),
        hypotheses=hypotheses,
        checks=criticism,
        experiments=[_record(summary) for summary in summaries],
        notes=_notes(settings, likelihood, values, best),
        latest_log_likelihood=float(latest.mean()) if summaries else None,
    )
    whole = {name: column for name, column in derived.items() if len(column) == _DRAWS}
    return Posterior(
        findings,
        samples={name: values[name] for name in PARAMETERS} | whole,
        detail=design_detail(likelihood, accounts, geometry) | tracer_detail(likelihood),
    )


def _fresh(values: Arrays) -> Arrays:
    return {"lasting_share": np.zeros(len(values["spread"])), **values}


def _derived(
    settings: CellSettings, likelihood: Likelihood, values: Arrays, best: Account, drifting: bool
) -> Arrays:
    summaries = likelihood.summaries
    amplitude_vpp = summaries[-1].setting.get("amplitude_vpp") if summaries else None
    peak = {**values, "drive_frequency_hz": strongest_frequency_hz(values)}
    derived = derived_quantities(settings, peak, amplitude_vpp)
    if likelihood.coupled:
        derived["lasting_share"] = values["lasting_share"]
    if best.hypothesis == "two_peaks":
        two = best.population.values
        derived["second_peak_rate_per_s"] = two["peak_rate_per_s"] * two["second_height"]
        derived["second_resonance_hz"] = two["second_resonance_hz"]
        derived["second_half_width_hz"] = two["second_half_width_hz"]
    if drifting:
        derived["drift_per_experiment_hz"] = values["drift_hz"] / (len(summaries) - 1)
        if likelihood.span_s:
            derived["drift_hz_per_s"] = values["drift_hz"] / likelihood.span_s
    return derived


def _record(summary: Summary) -> dict[str, JsonValue]:
    status = summary.tracers["status"]
    return {
        # A table of tracks does not state its frame rate.
        "frame_rate_hz": summary.setting.get(
            "frame_rate_hz", 1 / summary.facts["frame_interval_s"]
        ),
        "particles": len(status),
        "bad_tracks": int((status > BOUND).sum()),
        "rate_per_s": math.exp(summary.level.mean) if summary.level.resolved else None,
        "noise_px": summary.facts["noise_px"],
        "onset_s": summary.facts["onset_s"],
    }


def _notes(
    settings: CellSettings, likelihood: Likelihood, values: Arrays, best: Account
) -> list[str]:
    summaries, notes = likelihood.summaries, []

    def listed(chosen: list[bool]) -> str:
        numbers = [str(i + 1) for i, yes in enumerate(chosen) if yes]
        if len(numbers) > 8:
            return f"{len(numbers)} experiments"
        return f"experiment{'s' * (len(numbers) > 1)} {', '.join(numbers)}"

    if best.hypothesis == "no_peak":
        notes.append(
            "There is probably no resonance in this band. The parameters describe only the "
            "unlikely peak that could still hide between the frequencies tried."
        )
    elif summaries:
        for name, prior in settings.prior:
            if abs(prior.to_normal(np.median(values[name]))) > _SURPRISE:
                notes.append(
                    f"{name} is far outside its prior, which may pull on it. Widen [prior]."
                )
    if sum(s.level.resolved for s in summaries) > 1 and not likelihood.coupled:
        notes.append(
            "No tracer could be followed between experiments, so each counts as a new one. If the "
            "same beads were measured again, give x_px and y_px or a tracer column: the peak rate "
            "and the spread are then less certain than shown."
        )
    if any(resting := [s.resting for s in summaries]):
        notes.append(f"The hold did not lift the tracers before {listed(resting)}.")
    if any(unseen := [not s.has_fall and not s.resting for s in summaries]):
        notes.append(f"No fall was seen in {listed(unseen)}, so weak fields there say little.")
    if short := int(sum(s.facts["short_tracks"] for s in summaries)):
        notes.append(f"Tracks left out for having too few frames: {short}.")
    if spikes := int(sum(s.facts["spikes"] for s in summaries)):
        notes.append(f"Sizes left out for jumping away for a single frame: {spikes}.")
    return notes
