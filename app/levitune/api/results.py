"""Results for pandas, ArviZ and the lab book, whatever the experiment."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from levitune.base.errors import InputError
from levitune.bayes.campaign import Campaign
from levitune.bayes.contract import Estimate, Findings, Observation, Posterior
from levitune.bayes.progress import Result
from levitune.figures.quantities import digits_of
from levitune.figures.scene import Scene
from levitune.figures.wording import failed_check

if TYPE_CHECKING:
    from pandas import DataFrame

AnyPath = str | os.PathLike[str]


class Exports:
    """What any posterior offers."""

    @property
    def posterior(self) -> Posterior:
        raise NotImplementedError

    @property
    def findings(self) -> Findings:
        """The estimates, hypotheses, checks and evidence."""
        return self.posterior.findings

    @property
    def samples(self) -> "DataFrame":
        """Equally weighted posterior draws."""
        return _frame(self.posterior.samples)

    @property
    def summary(self) -> "DataFrame":
        """The median, standard deviation and 90% interval of each quantity."""
        estimates = {**self.findings.parameters, **self.findings.derived}
        rows = [estimate.model_dump() for estimate in estimates.values()]
        return _frame(rows, list(estimates), list(Estimate.model_fields))

    def to_arviz(self) -> Any:
        """An ``InferenceData`` that holds the draws as one chain."""
        try:
            import arviz
        except ImportError:
            raise InputError("to_arviz needs ArviZ: install levitune[arviz]") from None
        data = arviz.from_dict(
            {name: draws[None] for name, draws in self.posterior.samples.items()}
        )
        data.posterior.attrs["log_evidence"] = self.findings.log_evidence
        return data

    def __repr__(self) -> str:
        # pandas would round a narrow line at 6.8 GHz to the nearest kilohertz.
        estimates = {**self.findings.parameters, **self.findings.derived}
        rows = [digits_of(estimate) for estimate in estimates.values()]
        shown = _frame(rows, list(estimates), list(Estimate.model_fields))
        table = shown.to_string().replace("−", "-") if rows else "No estimates."
        failed = [f"{failed_check(c)} {c.message}" for c in self.findings.checks if not c.passed]
        return "\n".join([table, *failed, *self._notes()])

    def _notes(self) -> list[str]:
        return self.findings.notes


@dataclass(frozen=True, repr=False)
class Results(Exports):
    """A campaign, a run or an analysis as it stands."""

    scene: Scene
    """All that figures and reports are drawn from."""

    @property
    def posterior(self) -> Posterior:
        return self.scene.posterior

    @property
    def result(self) -> Result:
        """What ``--json`` prints."""
        return self.scene.result

    @property
    def experiments(self) -> "DataFrame":
        """One row for each, numbered from 1."""
        records = self.result.experiments
        return _frame(records, index=range(1, len(records) + 1)).rename_axis("experiment")

    @property
    def utility(self) -> "DataFrame":
        """What each candidate for the next experiment is worth."""
        return _frame(self.scene.proposal.utility)

    def save(self, directory: AnyPath) -> None:
        """Keep everything in a directory that `load` and ``levitune report`` open."""
        from levitune.figures.saved import save_analysis  # matplotlib is slow to import

        save_analysis(self.scene, Path(directory))

    def save_figure(self, path: AnyPath) -> None:
        """The figure that shows the answer, as SVG, PDF or PNG."""
        from levitune.figures.catalogue import save_summary
        from levitune.records.outputs import replacing

        with replacing(Path(path), "figure"):
            save_summary(self.scene, Path(path))

    def report(self, path: AnyPath) -> None:
        """One self-contained HTML page."""
        from levitune.web.report import write_report

        write_report(self.scene, Path(path))

    def _notes(self) -> list[str]:
        return self.result.notes


def load(directory: AnyPath) -> Results:
    """A run directory or a saved analysis. None of the user's code is imported."""
    from levitune.figures.saved import load_scene

    return Results(load_scene(Path(directory)))


def scene_of(
    kind: str, settings: dict[str, Any], campaign: Campaign, observations: list[Observation]
) -> Scene:
    result = campaign.result()
    return Scene(kind, settings, result, campaign.posterior(), campaign.ask(), tuple(observations))


def _frame(data: Any, index: Any = None, columns: Any = None) -> "DataFrame":
    from pandas import DataFrame  # slow to import, and `levitune orbit` does without it

    return DataFrame(data, index=index, columns=columns)
