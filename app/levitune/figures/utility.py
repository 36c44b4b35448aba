"""What each candidate for the next experiment is worth."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from levitune.bayes.contract import Proposal
from levitune.figures.quantities import Quantity
from levitune.figures.style import palette

# The first of these that a designer reports is the one that it maximised.
_SCORES = {
    "bits_per_cost": "Expected bits\nper unit cost",
    "aimed_bits": "Expected gain\non aims (bits)",
    "expected_bits": "Expected\ngain (bits)",
}


def draw_utility(axes: Axes, proposal: Proposal, key: str, unit: Quantity) -> None:
    """The best candidate at each value of the setting `key`, and the one that was chosen."""
    colour = palette().choice
    chosen = proposal.setting[key] / unit.scale
    axes.axvline(chosen, color=colour, linestyle="--", linewidth=1)
    axes.set(xlabel=unit.label, ylabel=_SCORES["expected_bits"])
    if key not in proposal.utility:
        return
    score = next(name for name in _SCORES if name in proposal.utility)
    best = pd.Series(proposal.utility[score]).groupby(proposal.utility[key]).max()
    x, y = best.index.to_numpy() / unit.scale, best.to_numpy()
    axes.fill_between(x, y, color=colour, alpha=0.14, linewidth=0)
    axes.plot(x, y, color=colour, linewidth=1.2)
    axes.plot(chosen, np.interp(chosen, x, y), "o", color=colour, markersize=5, clip_on=False)
    axes.set_ylim(0, max(1.15 * y.max(), 1e-6))
    axes.locator_params(axis="y", nbins=3)
    axes.set_ylabel(_SCORES[score])
