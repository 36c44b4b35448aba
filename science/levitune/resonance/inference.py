"""From measured rates to a posterior: the competing hypotheses, their checks and the peak."""

from dataclasses import dataclass

import numpy as np

from levitune.base.values import Arrays, Floats, Mask
from levitune.bayes.contract import Check
from levitune.resonance import checks
from levitune.resonance.belief import NO_PEAK, TWO_PEAKS, Belief
from levitune.resonance.earlier import Earlier
from levitune.resonance.hypotheses import Fitted, probabilities, weigh
from levitune.resonance.likelihood import Likelihood
from levitune.resonance.measurements import Measurements
from levitune.resonance.settings import CellPrior

DRAWS = 2000
_INFORMATION_DRAWS = 500
_ELSEWHERE = 0.05
_SURPRISE = 3.5  # prior standard deviations


@dataclass(frozen=True)
class Resonance:
    belief: Belief
    samples: Arrays
    """Of the strongest peak's `PARAMETERS`, given that there is one."""
    derived: Arrays
    exponent: Floats
    """For each sample; from its prior, unless the amplitudes differed."""
    since_hz: Floats
    """How far the resonance has moved since each experiment, if it has."""
    seen: bool
    """Otherwise the samples describe only where a peak could still hide."""
    checks: list[Check]
    notes: list[str]
    log_evidence: float
    log_evidence_sd: float
    latest_log_likelihood: float | None


def infer(
    band_hz: tuple[float, float],
    prior: CellPrior,
    data: Measurements,
    before: Measurements,
    rng: np.random.Generator,
    earlier: Earlier | None = None,
) -> Resonance:
    """`before` is the data as they were before the latest experiment."""
    likelihood = Likelihood(data)
    fits = weigh(band_hz, prior, likelihood, rng, earlier)
    chance, belief = probabilities(fits), Belief.of(fits, likelihood, rng)
    drifting = checks.moving_model(fits)
    among = belief.hypothesis != NO_PEAK if drifting is None else belief.model == drifting
    index = belief.pick(DRAWS, rng, _at_the_peak_found(belief, among))
    cells = belief.cells[index]
    samples = {
        "peak_rate_per_s": belief.peak_rate_per_s[index],
        "resonance_hz": belief.resonance_hz[index],
        "half_width_hz": belief.half_width_hz[index],
        "spread": cells.spread,
    }
    derived = {"lasting_share": cells.lasting_share} if likelihood.effects.lasting else {}
    if belief.chances["two_peaks"] > 0.5:
        derived |= _second_peak(belief, rng)
    if data.amplitudes_differ:
        derived["voltage_exponent"] = cells.exponent
    since_hz = np.zeros(len(data))
    if drifting is not None:
        walked_hz = np.outer(1 - data.time_s / (data.now_s or 1), cells.walked_hz)
        path_hz = cells.movement.since_hz(data.time_s, data.now_s) + walked_hz
        since_hz = np.median(path_hz, axis=1)
        derived |= {
            "resonance_shift_hz": path_hz[0],
            "drift_per_experiment_hz": path_hz[0] / (len(data) - 1),
        }

    criticism, seen, latest = [], True, None
    if len(data):
        best = fits[int(chance.argmax()) if drifting is None else drifting]
        found = checks.resonance_seen(data, belief, band_hz)
        criticism = [found, checks.line_shape(data, best), checks.spread(data)]
        criticism.append(checks.drift(belief.step_hz[index], samples["half_width_hz"]))
        if seen := found.passed:
            criticism.append(checks.band_edge(band_hz, samples))
        latest = _latest_log_likelihood(likelihood, Likelihood(before, data.now_s), belief, rng)
    notes = _notes(prior, likelihood, samples) if seen and len(data) else []
    if drifting is not None and seen:
        notes.append(_drift_note(derived["resonance_shift_hz"]))
    if earlier is not None and len(data):
        notes.append(_earlier_note(earlier, fits))
    errors = np.array([each.population.log_evidence_sd for each in fits])
    return Resonance(
        belief=belief,
        samples=samples,
        derived=derived,
        exponent=cells.exponent,
        since_hz=since_hz,
        seen=seen,
        checks=criticism,
        notes=notes,
        log_evidence=float(np.logaddexp.reduce([each.log_weight for each in fits])),
        log_evidence_sd=float(np.linalg.norm(chance * errors)),
        latest_log_likelihood=latest,
    )


def _at_the_peak_found(belief: Belief, among: Mask) -> Floats:
    """Once nearly all draws agree on the strongest peak, the results describe that one.

    The others have a yet stronger one where no probe has been. They count towards `two_peaks`.
    """
    weight = belief.weight * among
    place_hz, width_hz = (
        np.quantile(column, 0.5, weights=weight, method="inverted_cdf")
        for column in (belief.resonance_hz, belief.half_width_hz)
    )
    elsewhere = np.abs(belief.resonance_hz - place_hz) > width_hz
    elsewhere &= belief.hypothesis == TWO_PEAKS
    rare = weight @ elsewhere < _ELSEWHERE * weight.sum()
    return np.asarray(among & ~(elsewhere & rare), float)


def _second_peak(belief: Belief, rng: np.random.Generator) -> Arrays:
    index = belief.pick(DRAWS, rng, (belief.hypothesis == TWO_PEAKS).astype(float))
    curves = belief.cells.curves[index]
    # The background may lift the lower mode above the other.
    swapped = np.abs(belief.resonance_hz[index] - curves.second_centre_hz) < np.abs(
        belief.resonance_hz[index] - curves.centre_hz
    )

    def weaker(first: Floats, second: Floats) -> Floats:
        return np.where(swapped, first, second)

    second_per_s = curves.second_height_per_s * curves.background_at(curves.second_centre_hz)
    return {
        "second_peak_rate_per_s": weaker(curves.height_per_s, second_per_s),
        "second_resonance_hz": weaker(curves.centre_hz, curves.second_centre_hz),
        "second_half_width_hz": weaker(curves.width_hz, curves.second_width_hz),
    }


def _latest_log_likelihood(
    now: Likelihood, before: Likelihood, belief: Belief, rng: np.random.Generator
) -> float:
    cells = belief.cells[belief.pick(_INFORMATION_DRAWS, rng)]
    return float(np.mean(now(cells) - before(cells)))


def _notes(prior: CellPrior, likelihood: Likelihood, samples: Arrays) -> list[str]:
    notes = [
        f"{name} is far outside its prior, which may pull on it. Widen [prior]."
        for name, law in prior
        if abs(law.to_normal(np.median(samples[name]))) > _SURPRISE
    ]
    informative = sum(tracers.informative for tracers in likelihood.measurements.deviations)
    if informative > 1 and not likelihood.effects.lasting:
        notes.append(
            "No tracer could be followed between experiments, so each counts as a new one. If the "
            "same beads were measured again, give x_px and y_px or a tracer column: the peak rate "
            "and the spread are then less certain than shown."
        )
    return notes


def _drift_note(drift_hz: Floats) -> str:
    return (
        f"The resonance has moved by {np.median(drift_hz) / 1e3:+.1f} ± {drift_hz.std() / 1e3:.1f} "
        "kHz since the first experiment, most likely with the cell's temperature. The results are "
        "the present ones."
    )


def _earlier_note(earlier: Earlier, fits: list[Fitted]) -> str:
    chance = probabilities(fits) @ [fit.model.earlier is not None for fit in fits]
    name = f"The earlier calibration {earlier.source}".rstrip()
    if chance < 0.5:
        return (
            f"{name} disagrees with these data. It has {chance:.0%} of the weight in the results."
        )
    return f"{name} is part of the prior. With {min(chance, 0.99):.0%} probability it still holds."
