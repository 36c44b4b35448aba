"""From summaries to a posterior: the resonance, the checks and the results in physical units."""

from collections.abc import Sequence

import numpy as np
from pydantic import JsonValue

from levitune.base.values import Arrays
from levitune.bayes.contract import Estimate, Findings, Posterior
from levitune.levitation import checks, conditions, physics
from levitune.levitation.geometry import Geometry
from levitune.levitation.pooling import Pooled, pool
from levitune.levitation.posterior import Detail, Rig, Tracks
from levitune.levitation.reduce.statuses import BOUND
from levitune.levitation.reduce.summary import Summary
from levitune.levitation.settings import CellSettings
from levitune.resonance import inference
from levitune.resonance.measurements import EXPONENT, MEASURED, Measurements


def infer(
    settings: CellSettings,
    geometry: Geometry,
    summaries: Sequence[Summary],
    rng: np.random.Generator,
) -> Posterior:
    reference_vpp = conditions.reference_vpp(settings.reference_vpp, summaries)
    pooled, before = (
        pool(each, settings, geometry, reference_vpp) for each in (summaries, summaries[:-1])
    )
    data, earlier = pooled.measurements, settings.earlier and settings.earlier.at(reference_vpp)
    found = inference.infer(
        settings.search.band_hz, settings.prior, data, before.measurements, rng, earlier
    )
    derived = physics.derived_quantities(
        settings, found.samples, reference_vpp, rng, found.exponent
    )
    derived |= found.derived
    if (
        "resonance_shift_hz" in derived
        and conditions.known_times_s(summaries) is not None
        and data.now_s
    ):
        derived["drift_hz_per_s"] = derived["resonance_shift_hz"] / data.now_s
    criticism = found.checks
    if summaries:
        criticism = [
            *criticism,
            checks.trace_shape(summaries, pooled),
            checks.bad_tracks(summaries, pooled),
            checks.size_response(pooled, geometry),
        ]
    if summaries and found.seen:
        criticism.append(checks.hold(summaries, found.samples["peak_rate_per_s"]))
    parameters, notes = found.samples, found.notes + _notes(summaries, pooled)
    if found.seen:
        notes.append(physics.assumptions(settings, found.samples))
        notes += _amplitude_notes(settings, data, reference_vpp, derived)
    else:
        parameters = derived = {}
    findings = Findings(
        parameters={name: Estimate.of(column) for name, column in parameters.items()},
        derived={name: Estimate.of(column) for name, column in derived.items()},
        log_evidence=found.log_evidence,
        log_evidence_sd=found.log_evidence_sd,
        hypotheses=found.belief.chances,
        checks=criticism,
        experiments=[
            _record(summary, float(np.exp(log_rate)) if kind == MEASURED else None)
            for summary, kind, log_rate in zip(summaries, data.kind, data.log_rate, strict=True)
        ],
        notes=notes,
        latest_log_likelihood=found.latest_log_likelihood,
        model_version=2,
    )
    tracks = Tracks.of(summaries, data, found.since_hz, float(np.median(found.exponent)))
    detail = Detail(found.belief, Rig.of(summaries, pooled, geometry), tracks)
    return Posterior(findings, parameters | derived, detail.arrays())


def _record(summary: Summary, rate_per_s: float | None) -> dict[str, JsonValue]:
    status = summary.tracks.status
    return {
        # A table of tracks does not state its frame rate.
        "frame_rate_hz": summary.setting.get("frame_rate_hz", 1 / summary.frame_interval_s),
        "particles": len(status),
        "bad_tracks": int((status > BOUND).sum()),
        "rate_per_s": rate_per_s,
        "noise_px": summary.noise_px,
        "onset_s": summary.onset_s,
    }


def _notes(summaries: Sequence[Summary], pooled: Pooled) -> list[str]:
    notes = []

    def listed(chosen: list[bool]) -> str:
        numbers = [str(i + 1) for i, yes in enumerate(chosen) if yes]
        if len(numbers) > 8:
            return f"{len(numbers)} experiments"
        return f"experiment{'s' * (len(numbers) > 1)} {', '.join(numbers)}"

    if checks.is_stale(pooled):
        notes.append(
            "The calibration is stale: size no longer follows [response], most likely because the "
            "focus has moved. These results use the curve that the tracks themselves show. Run "
            "`levitune calibrate` again for smaller errors."
        )
    if any(resting := [s.guess.resting for s in summaries]):
        notes.append(f"The hold did not lift the tracers before {listed(resting)}.")
    if any(unseen := [not s.guess.falls and not s.guess.resting for s in summaries]):
        notes.append(f"No fall was seen in {listed(unseen)}, so weak fields there say little.")
    if short := sum(s.short_tracks for s in summaries):
        notes.append(f"Tracks left out for having too few frames: {short}.")
    if spikes := sum(s.spikes for s in summaries):
        notes.append(f"Sizes left out for jumping away for a single frame: {spikes}.")
    return notes


def _amplitude_notes(
    settings: CellSettings, data: Measurements, reference_vpp: float | None, derived: Arrays
) -> list[str]:
    wanted, notes = settings.search.wanted_energy_j_m3, []
    if data.off_reference:
        notes.append(f"Rates and energies are those at {reference_vpp:.4g} Vpp.")
    if wanted and reference_vpp:
        needed_vpp = np.median(derived["wanted_amplitude_vpp"])
        notes.append(f"An energy density of {wanted:g} J/m³ takes about {needed_vpp:.3g} Vpp.")
        if len(data) and needed_vpp > reference_vpp * np.exp(data.log_drive.max()):
            notes[-1] += " That is more than any experiment had."
    if notes and not data.amplitudes_differ:
        notes[-1] += f" The power of the amplitude is assumed: {EXPONENT.mean:g} ± {EXPONENT.sd:g}."
    if wanted and not reference_vpp:
        notes.append("No amplitude_vpp is stated, so that for the wanted energy is unknown.")
    return notes
