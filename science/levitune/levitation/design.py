"""The next experiment: frequency, frame rate and release together, by expected information."""

import math
from itertools import product

import numpy as np
from scipy.special import ndtri

from levitune.base.values import Arrays, Floats
from levitune.bayes.contract import Posterior, Proposal, Setting
from levitune.levitation import gain
from levitune.levitation.detail import section
from levitune.levitation.hold import plan_hold
from levitune.levitation.lineshape import HYPOTHESES, log_rate
from levitune.levitation.motion import Geometry
from levitune.levitation.precision import GRID, Rig, precisions, too_deep_below
from levitune.levitation.settings import CellSettings
from levitune.levitation.start import SHORTFALL_LOG_SD, SHORTFALL_S
from levitune.levitation.tabulation import CURVATURE_SCATTER

_EVEN_FREQUENCIES, _NEAR_FREQUENCIES = 41, 60
_FRAME_RATES_PER_DECADE = 5
_RELEASES, _HURRIED_RELEASES = (1.0, 1.5), (0.35, 0.6, 1.0, 1.5)  # in reference falls
_CLEARLY_CURVED = 0.7
_RISK_OF_SINKING = 0.02
_PRICE_OF_A_SECOND = 0.003  # tracers clump, so of two equal designs the shorter is better
_OVERHEAD_S = 1.0
_FINE_STEP, _LEAST_DOUBT = 0.02, 0.05
_FINE = np.arange(GRID[0], GRID[-1] + _FINE_STEP, _FINE_STEP)
# For three aims, the score is the information about each, plus these shares of the information
# about the hypotheses and about everything. The last keeps a search from being short-sighted.
_HYPOTHESIS_WEIGHT, _TOTAL_WEIGHT = 2.0, 0.3


def design(settings: CellSettings, posterior: Posterior, frequency_hz: float | None) -> Proposal:
    draws, geometry = section(posterior.detail, "draw_"), Geometry.of(settings)
    facts = {name: float(x[0]) for name, x in section(posterior.detail, "rig_").items()}
    done = facts.pop("experiments")
    weight = draws["weight"] = draws["weight"] / draws["weight"].sum()
    hold = plan_hold(settings, posterior.samples, informed=done > 0)
    rig = _rig(settings, geometry, facts, draws, hold)
    options = _Options(settings, geometry, rig, hold)

    frequencies = (
        _candidates(settings, posterior.samples)
        if frequency_hz is None
        else np.array([frequency_hz])
    )
    ahead = np.full(len(frequencies), -1 / max(done - 1, 1))
    levels = log_rate(draws, frequencies, ahead) + draws["offset"][:, None]
    places = np.clip((levels.T - _FINE[0]) / _FINE_STEP, 0, len(_FINE) - 1.001)
    columns, aims = _columns(settings, draws)
    log_spread = np.log(_fresh_spread(draws))  # the same tracers say no more of the rest
    spread_variance = weight @ (log_spread - weight @ log_spread) ** 2

    rows = []
    for place in places:
        below = place.astype(int)
        share = np.bincount(below, weight, len(_FINE)).astype(float)
        choice = options.best(share)
        phi = options.phi[choice]
        sums = gain.outcomes(phi[below] + (place - below) * np.diff(phi)[below], columns)
        by_hypothesis, moments = sums[: len(HYPOTHESES)], sums[len(HYPOTHESES) :]
        probability, peaked = by_hypothesis.sum(axis=0), by_hypothesis[:-1].sum(axis=0)
        total = gain.total_nats(probability)
        hypothesis = gain.entropy(probability) + gain.entropy(by_hypothesis.sum(axis=1))
        hypothesis -= gain.entropy(by_hypothesis.ravel())
        spread = 0.5 * math.log1p(spread_variance * (share @ options.spread_information[choice]))
        aimed = peaked.sum() * sum(
            gain.marginal_nats(peaked, *moments[2 * k : 2 * k + 2]) for k in range(aims)
        )
        aimed += spread * ("spread" in settings.search.aim)
        besides = _HYPOTHESIS_WEIGHT * hypothesis + _TOTAL_WEIGHT * total
        score = aimed + besides * len(settings.search.aim) / 3
        rows.append(
            (*options.choices[choice], total + spread, max(score, 0.0) * options.worth[choice])
        )

    frame_rate_hz, release_s, nats, score = np.array(rows).T
    best = int(score.argmax())
    setting = {
        "frequency_hz": float(frequencies[best]),
        "frame_rate_hz": float(frame_rate_hz[best]),
        "frames": float(settings.search.frames),
        "release_s": float(release_s[best]),
    }
    known = {
        "curvature": round(float(weight @ draws["curvature"]), 3),
        "curvature_sd": round(min(1.5 * rig.curvature_sd + 0.05, geometry.curvature_sd), 3),
    }
    utility = {
        "frequency_hz": frequencies,
        "frame_rate_hz": frame_rate_hz,
        "release_s": release_s,
        "expected_bits": nats / math.log(2),
        "aimed_bits": score / math.log(2),
    }
    return Proposal(setting | hold | known, float(nats[best]) / math.log(2), utility)


class _Options:
    """The frame rates and releases on offer, and how each would measure any μ."""

    def __init__(self, settings: CellSettings, geometry: Geometry, rig: Rig, hold: Setting) -> None:
        search = settings.search
        low, high = search.frame_rate_hz
        count = 1 + math.ceil(_FRAME_RATES_PER_DECADE * math.log10(high / low))
        frame_rates = np.clip(
            [float(f"{f:.2g}") for f in np.geomspace(low, high, count)], low, high
        )
        shares: tuple[float, ...] = _HURRIED_RELEASES if search.per_second else _RELEASES
        if rig.rate_doubt_per_s > geometry.rate_doubt_per_s(_CLEARLY_CURVED):
            # The errors of a parabola grow with depth, and do not average out.
            shares = tuple(share for share in shares if share <= 1)
        releases = [float(f"{share * geometry.reference_release_s:.2g}") for share in shares]
        self.choices = list(
            product(frame_rates, [search.release_s] if search.release_s else releases)
        )

        logs = np.log(
            [precisions(rig, geometry, search.frames, *choice) for choice in self.choices]
        )
        mean, single = (np.exp([np.interp(_FINE, GRID, row) for row in logs[:, k]]) for k in (0, 1))
        self.phi = np.cumsum(_FINE_STEP / np.sqrt(mean), axis=1)
        # Late in a long run μ is known so well that the sums below cannot rank the choices.
        self._sharpness = 0.5 * np.log1p(_LEAST_DOUBT**2 / mean)
        visible = rig.fresh_spread**2 / (rig.fresh_spread**2 + single)
        self.spread_information = 2 * (rig.tracers - 1) * visible**2
        probe_s = search.frames / np.array(self.choices)[:, 0]
        self._sinks = np.array(
            [
                too_deep_below(rig, geometry, r, s) > _FINE
                for (_, r), s in zip(self.choices, probe_s, strict=True)
            ],
            dtype=float,
        )
        duration_s = hold["hold_s"] + np.array(self.choices)[:, 1] + probe_s + _OVERHEAD_S
        self.worth = (
            duration_s.min() / duration_s
            if search.per_second
            else np.exp(-_PRICE_OF_A_SECOND * duration_s)
        )

    def best(self, share: Floats) -> int:
        """The choice that learns most of μ, distributed as `share`, within the usable depth."""
        used = np.flatnonzero(share)
        risk = self._sinks[:, used] @ share[used]
        allowed = np.flatnonzero(risk <= max(_RISK_OF_SINKING, risk.min()))
        nats = gain.totals_nats(self.phi[np.ix_(allowed, used)], share[used])
        nats += self._sharpness[np.ix_(allowed, used)] @ share[used]
        return int(allowed[(nats * self.worth[allowed]).argmax()])


def _rig(
    settings: CellSettings,
    geometry: Geometry,
    facts: dict[str, float],
    draws: Arrays,
    hold: Setting,
) -> Rig:
    weight = draws["weight"]
    shortfall_s = min(hold.get("shortfall_s", SHORTFALL_S), geometry.reference_release_s)
    curvature = float(weight @ draws["curvature"])
    curvature_variance = weight @ (draws["curvature"] - curvature) ** 2
    return Rig(
        **facts,
        shortfall_s=shortfall_s,
        shortfall_sd_s=shortfall_s * hold.get("shortfall_log_sd", SHORTFALL_LOG_SD),
        curvature_sd=math.sqrt(curvature_variance + (CURVATURE_SCATTER * curvature) ** 2),
        rate_doubt_per_s=geometry.rate_doubt_per_s(curvature),
        fresh_spread=math.exp(weight @ np.log(_fresh_spread(draws))),
        kappa=geometry.kappa_per_hz * float(np.mean(settings.search.band_hz)),
    )


def _fresh_spread(draws: Arrays) -> Floats:
    return np.asarray(draws["spread"] * np.sqrt(1 - draws.get("lasting_share", 0.0)))


def _candidates(settings: CellSettings, samples: Arrays) -> Floats:
    """Frequencies across the band, and more closely wherever the peak may be."""
    low, high = settings.search.band_hz
    detuning = np.tan(np.linspace(-1.4, 1.4, len(samples["resonance_hz"])))
    near = samples["resonance_hz"] + samples["half_width_hz"] * detuning
    near = np.quantile(near, np.linspace(0.005, 0.995, _NEAR_FREQUENCIES))
    return np.unique(
        np.clip(np.round(np.r_[np.linspace(low, high, _EVEN_FREQUENCIES), near]), low, high)
    )


def _columns(settings: CellSettings, draws: Arrays) -> tuple[Floats, int]:
    """Each draw's weight by hypothesis, then its weighted first and second powers of each aim.

    Aims are taken as normal scores of their ranks, so a rare distant mode counts by its
    probability and not by its distance.
    """
    weight = draws["weight"]
    columns = [weight * (draws["hypothesis"] == k) for k in range(len(HYPOTHESES))]
    peaked = weight - columns[-1] + 1e-300
    aims = [name for name in settings.search.aim if name != "spread"]
    for name in aims:
        order = np.argsort(draws[name])
        score = np.empty(len(order))
        rank = (np.cumsum(peaked[order]) - peaked[order] / 2) / peaked.sum()
        score[order] = ndtri(np.clip(rank, 1e-4, 1 - 1e-4))
        score /= math.sqrt(peaked @ score**2 / peaked.sum()) + 1e-9
        columns += [peaked * score, peaked * score**2]
    return np.stack(columns, axis=1), len(aims)
