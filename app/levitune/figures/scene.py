"""What figures are drawn from, and how a kind of experiment describes one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from levitune.bayes.contract import Estimate, Observation, Posterior, Proposal
from levitune.bayes.progress import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from levitune.records.preview import Preview


@dataclass(frozen=True)
class Scene:
    """A run or an analysis, as it stood after some number of experiments."""

    kind: str
    """The ``experiment`` of the settings: ``levitation``, ``orbit`` or any other."""
    settings: Mapping[str, Any]
    """Resolved, as plain data, laid out like the settings file."""
    result: Result
    posterior: Posterior
    proposal: Proposal
    observations: Sequence[Observation]
    history: Sequence[Mapping[str, Estimate]] = ()
    """The parameters after 0, 1, 2, … experiments. An analysis has none."""
    about: Mapping[str, str] = field(default_factory=dict)
    """Facts for the report, such as the input file, by heading."""
    earlier: "Callable[[int], Scene] | None" = None
    """The scene after fewer experiments. An analysis has none."""
    previews: "Sequence[Preview | None]" = ()
    """What the camera saw in each experiment, then in a later attempt that failed, if any."""


@dataclass(frozen=True)
class Plot:
    """One figure, written once for the page, the report and export."""

    name: str
    """Lower-case words with hyphens, for file names and addresses."""
    title: str
    caption: str
    draw: Callable[["Figure", Scene], None]
    """Fills an empty figure, in the colours of `style.palette`. It may change the size."""
    applies: Callable[[Scene], bool] = lambda scene: True
    size_in: tuple[float, float] = (7.0, 4.2)
    live: bool = True
    """False keeps a figure that reviews the whole run off the live page."""
