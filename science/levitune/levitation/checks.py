"""Criticism of the model after every experiment.

When the model is right, a run ends with a failed check about 2% of the time: each check has its
share of that rate, however many experiments there are.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import bdtrc, chdtrc, ndtr

from levitune.base.values import Arrays
from levitune.bayes.contract import Check
from levitune.levitation.hypotheses import Account, misfit_chance, probabilities
from levitune.levitation.likelihood import Likelihood
from levitune.levitation.settings import CellSettings
from levitune.levitation.statuses import BOUND
from levitune.levitation.summary import Summary

FALSE_ALARMS = {
    "trace_shape": 0.002,
    "line_shape": 0.003,
    "spread": 0.002,
    "drift": 0.011,
    "bad_tracks": 0.001,
}
_TOLERATED_BAD_SHARE = 0.25
_TOO_CURVED = 2.0  # the simulated optics, focused 15 µm above the node, have 1.3


def _verdict(name: str, chance: float, message: str) -> Check:
    passed = bool(chance >= FALSE_ALARMS[name])
    return Check(name=name, passed=passed, message="" if passed else message)


def _name(summaries: Sequence[Summary], index: int | np.intp) -> str:
    return f"experiment {index + 1} ({summaries[int(index)].setting['frequency_hz'] / 1e3:.1f} kHz)"


def trace_shape(summaries: Sequence[Summary]) -> Check:
    chances = np.array([summary.shape_p for summary in summaries])
    count = len(chances)
    together = chdtrc(2 * count, -2 * np.log(chances + 1e-300).sum())
    return _verdict(
        "trace_shape",
        2 * min(count * chances.min(), together),
        f"The tracers' sizes do not follow a fall and a rise, worst in "
        f"{_name(summaries, chances.argmin())}. Check that times are in seconds, with 0 when "
        "the field comes on, and that release_s is right. Otherwise size may be far from linear "
        "in depth (run `levitune calibrate`) or the fluid may be streaming (lower the amplitude).",
    )


def line_shape(likelihood: Likelihood, best: Account) -> Check:
    chance, worst = misfit_chance(likelihood, best)
    return _verdict(
        "line_shape",
        chance,
        f"The rates do not lie on one or two resonance peaks, least of all in "
        f"{_name(likelihood.summaries, worst)}. The cell may have more modes, or the "
        "amplitude may have changed. Narrow band_hz to one peak and check the drive.",
    )


def spread(summaries: Sequence[Summary]) -> Check:
    measured = [i for i, summary in enumerate(summaries) if summary.level.resolved]
    if len(measured) < 2:
        return Check(name="spread", passed=True)
    profiles = np.array([summaries[i].level.spread_profile for i in measured])
    shortfall = profiles.max(axis=1) - profiles[:, profiles.sum(axis=0).argmax()]
    count = len(measured)
    chance = 2 * min(chdtrc(count - 1, 2 * shortfall.sum()), count * chdtrc(1, 2 * shortfall.max()))
    return _verdict(
        "spread",
        chance,
        f"The spread between tracers is not the same in every experiment; "
        f"{_name(summaries, measured[shortfall.argmax()])} differs most. The field's pattern may "
        "change with frequency, or tracers may be clumping. Look at the field map, narrow the "
        "field of view, or load fresh tracers.",
    )


def drift(accounts: list[Account]) -> tuple[Check, Account | None]:
    """The check, and if it fails the drifting account that should be reported."""
    chance = probabilities(accounts)
    moving = [(p, a) for p, a in zip(chance, accounts, strict=True) if a.drifting]
    if not moving:
        return Check(name="drift", passed=True), None
    probability, account = max(moving, key=lambda pair: pair[0])
    change_hz = account.population.values["drift_hz"]
    middle, sd = float(np.median(change_hz)), float(change_hz.std())
    tail = 2 * max(ndtr(-abs(middle) / sd), np.mean(change_hz * middle < 0) / 2)
    # A drift that only mimics another line shape is left to that line shape.
    check = _verdict(
        "drift",
        tail if probability > 0.1 else 1.0,
        f"The resonance moved by {middle / 1e3:+.1f} ± {sd / 1e3:.1f} kHz during the run, most "
        "likely with the cell's temperature. The resonance given is the present one. Let the "
        "cell settle or lower the amplitude, then calibrate again.",
    )
    return check, None if check.passed else account


def bad_tracks(summaries: Sequence[Summary]) -> Check:
    bad = np.array([(s.tracers["status"] > BOUND).sum() for s in summaries])
    total = np.array([len(s.tracers["status"]) for s in summaries])
    chances = bdtrc(bad - 1, total, _TOLERATED_BAD_SHARE)
    worst = chances.argmin()
    return _verdict(
        "bad_tracks",
        len(summaries) * chances[worst],
        f"{bad[worst]} of {total[worst]} tracks in {_name(summaries, worst)} are stuck, mislinked "
        "or unlike the rest, too many to tell the good ones for sure. Clean the cell, dilute the "
        "tracers, or check diameter_px with `levitune doctor`.",
    )


def size_response(settings: CellSettings, samples: Arrays) -> Check:
    """Near the focal plane a parabola fits the traces well and still gives the wrong rates."""
    if settings.response or np.quantile(np.abs(samples["curvature"]), 0.05) < _TOO_CURVED:
        return Check(name="size_response", passed=True)
    message = (
        "Size is far from linear in depth, most likely because the focus is too near the node, "
        "and the peak rate may be off by 10%. Run `levitune calibrate`, which measures the curve "
        "and says how to move the focus."
    )
    return Check(name="size_response", passed=False, message=message)


def band_edge(settings: CellSettings, samples: Arrays) -> Check:
    """A posterior that leans on an end of the band is cut off there, and too narrow."""
    low, high = settings.search.band_hz
    middle, sd = np.median(samples["resonance_hz"]), samples["resonance_hz"].std()
    located = sd < 0.5 * np.median(samples["half_width_hz"])
    if located and min(middle - low, high - middle) < sd:
        end = "below" if middle - low < high - middle else "above"
        message = f"The resonance seems to lie just {end} the band. Widen band_hz on that side."
        return Check(name="band_edge", passed=False, message=message)
    return Check(name="band_edge", passed=True)
