"""The posterior and the next experiment, from data that already exist."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from threadpoolctl import threadpool_limits

from levitune.api.results import AnyPath, Results, scene_of
from levitune.base.errors import InputError
from levitune.bayes.campaign import Campaign
from levitune.bayes.contract import Observation, Proposal, Unusable
from levitune.bayes.seeds import stage_rng
from levitune.bayes.stopping import MAX_EXPERIMENTS, Stop
from levitune.experiments.kind import Kind
from levitune.experiments.raw_data import observations_of
from levitune.experiments.registry import import_from, kind_of, plan_from
from levitune.figures.scene import Scene
from levitune.inputs.settings_file import read_toml, validate
from levitune.levitation.settings import Search
from levitune.levitation.tables.columns import Experiments, open_table
from levitune.levitation.tables.defaults import fill_from_data
from levitune.levitation.tables.recordings import (
    list_recordings,
    lists_recordings,
    track_recordings,
)
from levitune.levitation.tables.tracks import read_tracks
from levitune.records.damage import describe, find_damage
from levitune.records.reader import Run
from levitune.vision.formats.selection import Selection

if TYPE_CHECKING:
    from levitune.bayes.crosscheck import CrossCheck

Say = Callable[[str], None]

_MERGED_SECTIONS = ("search", "prior")
_FOOTAGE_ENDINGS = {
    ".tif",
    ".tiff",
    ".avi",
    ".mp4",
    ".mov",
    ".mkv",
    ".cine",
    ".seq",
    ".nd2",
    ".czi",
    ".h5",
    ".png",
    ".jpg",
}


@dataclass(frozen=True, repr=False)
class Analysis(Results):
    cross_check: "CrossCheck | None" = None


def analyze(
    source: AnyPath,
    config: AnyPath | Mapping[str, Any] | None = None,
    *,
    seed: int | None = None,
    cross_check: bool = False,
    selection: Selection | None = None,
    say: Say = lambda line: None,
) -> Analysis:
    """Analyse a tracks table, a recordings table or a run directory, which is left as it is.

    `config` is a settings file, or a mapping laid out like one. A run is analysed with its own
    settings and seed unless others are given; a table with seed 0. `say` gets lines of progress.
    `selection` chooses from recordings that hold several channels or positions.
    """
    path = Path(source)
    origin: str | Path = "the settings"
    if config is None or isinstance(config, Mapping):
        given = dict(config or {})
    else:
        origin = Path(config)
        given = read_toml(origin)
    # Threads change the order of sums, and a run's inferrer has one.
    with threadpool_limits(1):
        if path.is_dir():
            campaign, scene = _from_run(run := Run(path), given, origin, seed, say)
            for damage in find_damage(run):
                say(describe(run, damage))
        else:
            campaign, scene = _from_table(path, given, origin, seed or 0, selection, say)
        scene = replace(scene, about={"Input": path.resolve().name})
        return Analysis(scene, _cross_check(campaign, say) if cross_check else None)


def _from_run(
    run: Run, given: dict[str, Any], origin: str | Path, seed: int | None, say: Say
) -> tuple[Campaign, Scene]:
    if not run.completed:
        raise InputError(f"the run in {run.path} has not completed an experiment yet")
    import_from(run.settings_folder)
    kind = own = kind_of(run.settings)
    if given:
        sections = (name for name in _MERGED_SECTIONS if isinstance(given.get(name), dict))
        merged = {name: {**run.settings.get(name, {}), **given[name]} for name in sections}
        kind = plan_from({**run.settings, **given, **merged}, origin).kind
        if kind.settings.experiment != run.experiment:
            raise InputError(f"{origin}: the run is of another experiment, {run.experiment}")
    campaign = Campaign(kind.science(), seed=run.seed if seed is None else seed)
    progress = campaign.progress
    progress.rules = kind.settings.stop
    # What was expected of each experiment, and learnt from it, holds for the run's settings only.
    history = run.conclusions if kind.settings == own.settings and progress.seed == run.seed else []
    observations = observations_of(run, own, say)
    for cycle, observation in enumerate(observations):
        if cycle < len(history):
            then = history[cycle]
            progress.concluded(then.findings, Proposal(then.setting, then.expected_bits))
        try:
            campaign.tell(observation)
        except Unusable as error:
            raise InputError(f"experiment {cycle + 1} of {run.path}: {error}") from None
    return campaign, _scene(kind, campaign, observations)


def _from_table(
    path: Path,
    given: dict[str, Any],
    origin: str | Path,
    seed: int,
    selection: Selection | None,
    say: Say,
) -> tuple[Campaign, Scene]:
    if given.get("experiment", "custom" if "custom" in given else "levitation") != "levitation":
        raise InputError(f"{origin} is not for levitation, and tables of tracks are")
    if path.suffix.lower() in _FOOTAGE_ENDINGS:
        raise InputError(
            f"{path} is footage; list it in a table with the columns video, frequency_hz and "
            "frame_rate_hz, and analyse that"
        )
    band_hz = None
    if isinstance(search := given.get("search"), dict) and "band_hz" in search:
        band_hz = validate(Search, search, origin, section="search").band_hz
    table = open_table(path)
    if lists_recordings(table):
        found = Experiments()
        recordings = list_recordings(table, band_hz, found, selection)
        so_far, _ = fill_from_data(given, [recording.setting for recording in recordings])
        settings = plan_from(so_far, origin).kind.settings
        track_recordings(recordings, settings.tracking.for_method(settings.method), found, say)
    else:
        found = read_tracks(table, band_hz)
    measured = [observation.setting for observation in found.observations]
    # A stray row, such as a total, films nothing and must not stretch the band.
    filled, notes = fill_from_data(given, [s for s in measured if "frames" in s] or measured)
    kind = plan_from(filled, origin, seed=seed).kind
    # The default count of experiments ends a run, and says nothing about data that exist.
    stop = kind.settings.stop if "stop" in given else Stop(max_experiments=MAX_EXPERIMENTS)
    campaign = Campaign(kind.science(), seed=seed, stop=stop)
    used = _tell_usable(campaign, found, path)
    scene = _scene(kind, campaign, used.observations)
    result = scene.result
    stop.require_known([*result.parameters, *result.derived])
    records = zip(used.labels, result.experiments, strict=True)
    additions = {
        "experiments": [{"label": label, **record} for label, record in records],
        "left_out": dict(Counter(result.left_out) + used.left_out),
        "notes": [*result.notes, *used.notes, *notes],
    }
    return campaign, replace(scene, result=result.model_copy(update=additions))


def _tell_usable(campaign: Campaign, found: Experiments, path: Path) -> Experiments:
    used = replace(found, observations=[], labels=[])
    for label, observation in zip(found.labels, found.observations, strict=True):
        try:
            if not len(observation.table["time_s"]):
                raise Unusable("no tracers were found")
            campaign.tell(observation)
        except Unusable as error:
            problem = f"in experiment {label}, {error}"
            used.left_out["experiments without usable tracers"] += 1
            used.notes.append(f"Experiment {label} was left out: {error}.")
        except InputError as error:
            raise InputError(f"{path}, experiment {label}: {error}") from None
        else:
            used.observations.append(observation)
            used.labels.append(label)
    if not used.observations:
        raise InputError(f"{path} has no usable experiment: {problem}")
    return used


def _scene(kind: Kind[Any], campaign: Campaign, observations: list[Observation]) -> Scene:
    settings = kind.settings.model_dump(mode="json")
    return scene_of(kind.settings.experiment, settings, campaign, observations)


def _cross_check(campaign: Campaign, say: Say) -> "CrossCheck":
    from levitune.bayes.crosscheck import cross_check  # scikit-learn is slow to import

    if not hasattr(campaign.science, "target"):
        raise InputError("this kind of experiment offers no posterior density to cross-check")
    say("Cross-checking with emcee and nearest neighbours.")
    rng = stage_rng(campaign.progress.seed, campaign.progress.completed, "cross-check")
    return cross_check(campaign.science.target(campaign.summaries), rng, campaign.posterior())
