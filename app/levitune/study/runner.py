"""Run many trials, keeping each as it finishes so that a study can be taken up again."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

from pydantic import ValidationError

from levitune.base.errors import InputError, RunError
from levitune.records.files import write_text
from levitune.study.jobs import file_name, job_of
from levitune.study.pools import on_cluster, on_this_computer
from levitune.study.trial import Outcome, Trial


def run_trials(
    trials: Sequence[Trial],
    folder: Path | None = None,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    on_progress: Callable[[int, int], object] = lambda done, total: None,
) -> list[Outcome]:
    """The outcomes, in the order of `trials`, the same however they were computed.

    Those already in `folder`, from the same trial and the same code, are not run again. By default
    there is a worker for each core, so a calling script needs a ``__main__`` guard. A trial that
    crashes does not stop the others, and is reported at the end.
    """
    outcomes = dict(_stored(trials, folder)) if folder else {}
    missing = [index for index in range(len(trials)) if index not in outcomes]
    on_progress(len(outcomes), len(trials))

    crashes = []
    if jobs := [job_of(trials[index]) for index in missing]:
        replies = on_cluster(jobs, scheduler) if scheduler else on_this_computer(jobs, workers)
        with closing(replies):
            for job, (status, text) in replies:
                trial = trials[missing[job]]
                if status == "refused":
                    raise InputError(text)
                if status == "failed":
                    crashes.append(f"'{trial.strategy}' with seed {trial.seed}: {text}")
                    continue
                outcomes[missing[job]] = Outcome.model_validate_json(text)
                if folder:
                    write_text(folder / file_name(trial), text)
                on_progress(len(outcomes), len(trials))
    if crashes:
        raise RunError(f"{len(crashes)} of {len(trials)} campaigns crashed, first {crashes[0]}")
    return [outcomes[index] for index in range(len(trials))]


def _stored(trials: Sequence[Trial], folder: Path) -> Iterator[tuple[int, Outcome]]:
    for index, trial in enumerate(trials):
        with suppress(FileNotFoundError, ValidationError):
            yield index, Outcome.model_validate_json((folder / file_name(trial)).read_bytes())
