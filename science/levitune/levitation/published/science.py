"""The method of Dhatt-Gauthier, Livitz and Bishop (2021), for reproduction and as a baseline."""

import math
from collections.abc import Sequence

import numpy as np
from pydantic import JsonValue
from scipy.special import ndtri

from levitune.base.errors import InputError
from levitune.base.values import Arrays, Floats
from levitune.bayes.contract import Estimate, Findings, Observation, Posterior, Proposal
from levitune.bayes.priors import Prior, Uniform
from levitune.bayes.smc import Target, sample
from levitune.levitation import physics
from levitune.levitation.conditions import SAME_AMPLITUDE
from levitune.levitation.geometry import Geometry
from levitune.levitation.planning.hold import plan_hold
from levitune.levitation.posterior import Tracks
from levitune.levitation.published import design as two_stage
from levitune.levitation.published.traces import (
    AMPLITUDE_SD_PX,
    NOISE_PX,
    LogNormalSummary,
    summarise,
)
from levitune.levitation.settings import CellSettings
from levitune.resonance.lineshape import Curves
from levitune.resonance.settings import PARAMETERS

_HOLD_DRAWS = 400
_RELEASE_S = 3.0
_EXPECTED = {"noise_px": NOISE_PX, "amplitude_sd_px": AMPLITUDE_SD_PX, "particles": 20}
_Z95 = float(ndtri(0.95))
_NOTE = (
    "The published method has no checks of its model, and its intervals are often too narrow. "
    "Use it for comparison only."
)


def population_log_likelihood(tracers: Arrays, mean: Floats, spread: Floats) -> Floats:
    """S7, summed over one experiment's tracers, for n pairs of the population's μ and σ: (n,)."""
    own_mean, own_variance = tracers["mean"][:, None], tracers["variance"][:, None]
    variance = spread**2
    total = own_variance + variance
    excess = (
        (own_mean - mean) ** 2 + 2 * own_variance * mean + (2 * own_mean - own_variance) * variance
    )
    constant = tracers["log_area"].sum() - len(total) * math.log(2 * math.pi) / 2
    return np.asarray(constant - 0.5 * (np.log(total) + excess / total).sum(axis=0))


class PublishedScience:
    def __init__(self, settings: CellSettings) -> None:
        self.settings = settings

    def summarise(self, observation: Observation) -> LogNormalSummary:
        return summarise(observation)

    def target(self, summaries: Sequence[LogNormalSummary]) -> Target:
        frequency_hz = np.array([summary.frequency_hz for summary in summaries])

        def log_likelihood(cells: Arrays) -> Floats:
            total = np.zeros(len(cells["spread"]))
            for summary, mean in zip(
                summaries, two_stage.log_rate(cells, frequency_hz).T.copy(), strict=True
            ):
                total += population_log_likelihood(summary.tracers, mean, cells["spread"])
            return total

        low, high = self.settings.search.band_hz
        priors: dict[str, Prior] = {
            "resonance_hz": Uniform(low=low, high=high),
            **dict(self.settings.prior),
        }
        return Target({name: priors[name] for name in PARAMETERS}, log_likelihood)

    def infer(self, summaries: Sequence[LogNormalSummary], rng: np.random.Generator) -> Posterior:
        stated_vpp = [summary.amplitude_vpp for summary in summaries if summary.amplitude_vpp]
        if stated_vpp and max(stated_vpp) > SAME_AMPLITUDE * min(stated_vpp):
            raise InputError(
                "the amplitudes differ, and the published method knows only one; analyse each by "
                "itself, or use the default method"
            )
        population = sample(self.target(summaries), rng)
        cells = population.values
        amplitude_vpp = summaries[-1].amplitude_vpp if summaries else None
        derived = physics.derived_quantities(self.settings, cells, amplitude_vpp, rng)
        latest = self.target(summaries[-1:]).log_likelihood(cells)
        findings = Findings(
            parameters={name: Estimate.of(column) for name, column in cells.items()},
            derived={name: Estimate.of(column) for name, column in derived.items()},
            log_evidence=population.log_evidence,
            log_evidence_sd=population.log_evidence_sd,
            experiments=[_record(summary) for summary in summaries],
            notes=[_NOTE, physics.assumptions(self.settings, cells)],
            latest_log_likelihood=float(latest.mean()) if summaries else None,
        )
        return Posterior(findings, {**cells, **derived}, _tracks(summaries))

    def design(
        self, posterior: Posterior, rng: np.random.Generator, frequency_hz: float | None = None
    ) -> Proposal:
        """With `frequency_hz` given, only the frame rate is chosen."""
        search, records = self.settings.search, posterior.findings.experiments
        cells: Arrays = {name: posterior.samples[name] for name in PARAMETERS}
        latest = records[-1] if records else _EXPECTED
        noise_px, amplitude_sd_px, tracers = (float(latest[name]) for name in _EXPECTED)  # type: ignore[arg-type]

        candidates_hz = (
            two_stage.candidate_frequencies_hz(search, cells)
            if frequency_hz is None
            else np.array([frequency_hz])
        )
        bits = two_stage.frequency_bits(cells, candidates_hz, int(tracers), rng).clip(0)
        chosen_hz = float(candidates_hz[bits.argmax()])
        rates_hz = two_stage.candidate_frame_rates_hz(search)
        rate_bits = two_stage.frame_rate_bits(
            cells, chosen_hz, rates_hz, search.frames, noise_px, amplitude_sd_px, rng
        )
        usable_s = self.settings.response.fall_s[-1] if self.settings.response else math.inf
        rest = {
            "frame_rate_hz": float(rates_hz[rate_bits.argmax()]),
            "release_s": search.release_s or min(_RELEASE_S, usable_s),
        }
        curves, geometry = Curves.lorentzian(cells)[:_HOLD_DRAWS], Geometry.of(self.settings)
        hold = plan_hold(self.settings, geometry, curves, curves.centre_hz, bool(records)).setting()
        utility = {name: np.full(len(bits), value) for name, value in rest.items()}
        return Proposal(
            {"frequency_hz": chosen_hz, **rest, "frames": search.frames, **hold},
            float(bits.max()),
            {"frequency_hz": candidates_hz, **utility, "expected_bits": bits},
        )


def _record(summary: LogNormalSummary) -> dict[str, JsonValue]:
    return {
        "particles": len(summary.tracers["particle"]),
        "short_tracks": summary.too_short,
        "noise_px": summary.noise_px,
        "amplitude_sd_px": summary.amplitude_sd_px,
        "onset_s": summary.onset_s,
        "rate_per_s": math.exp(summary.tracers["mean"].mean()),
    }


def _tracks(summaries: Sequence[LogNormalSummary]) -> Arrays:
    """This method takes every track for good."""
    if not summaries:
        return {}
    counts = [len(summary.tracers["particle"]) for summary in summaries]
    joined = {
        name: np.concatenate([summary.tracers[name] for summary in summaries])
        for name in summaries[0].tracers
    }
    reach = _Z95 * np.sqrt(joined["variance"])
    columns = {
        "experiment": np.repeat(np.arange(1, len(counts) + 1), counts),
        "frequency_hz": np.repeat([summary.frequency_hz for summary in summaries], counts),
        "rate_per_s": np.exp(joined["mean"]),
        "rate_q05": np.exp(joined["mean"] - reach),
        "rate_q95": np.exp(joined["mean"] + reach),
        **dict.fromkeys(
            ("status", "label", "deviation", "precision", "since_hz", "by_amplitude"),
            np.zeros(sum(counts)),
        ),
        **{name: joined[name] for name in ("particle", "x_px", "y_px")},
    }
    return Tracks(**columns).arrays()
