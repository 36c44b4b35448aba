import json

import pandas as pd
import pytest
from tests.inputs.made import REFERENCE, sweep, tracks_table

from levitune import api
from levitune.bayes.campaign import Campaign
from levitune.experiments.registry import plan_from
from levitune.records import events
from levitune.records.opening import create_run
from levitune.records.writer import Writer
from levitune.sim.settings import Simulation
from levitune.sim.traces import TraceRig

OFFSETS = (-1, 0.1, 1)


@pytest.fixture(scope="module")
def tracks(tmp_path_factory):
    path = tmp_path_factory.mktemp("tracks") / "tracks.csv"
    tracks_table(sweep(offsets=OFFSETS)).to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A run directory, written as the supervisor writes it."""
    path = tmp_path_factory.mktemp("runs") / "run"
    kind = plan_from({"stop": {"max_experiments": 2}}).kind
    settings = kind.settings.model_dump(mode="json")
    created = events.Created(seed=7, settings=settings, simulation=None, folder="", versions={})
    create_run(path, created)
    writer, rig = Writer(path), TraceRig(REFERENCE, 7)
    campaign = Campaign(kind.science(), seed=7, stop=kind.settings.stop)
    for cycle in range(3):
        if cycle:
            campaign.tell(observation := rig.measure(campaign.ask().setting))
            writer.intended(cycle, observation.setting)
            writer.observed(cycle, observation)
            writer.add(events.Accepted(attempt=cycle))
        posterior, proposal = campaign.posterior(), campaign.ask()
        concluded = events.Concluded(
            cycle=cycle,
            findings=posterior.findings,
            setting=proposal.setting,
            expected_bits=proposal.expected_bits,
            computing="local",
            timings={},
        )
        writer.concluded(concluded, posterior, proposal, campaign.result())
    writer.close()
    return path


def test_a_run_is_reproduced_exactly_and_left_untouched(levitune, run):
    def contents():
        return {path: path.read_bytes() for path in run.rglob("*") if path.is_file()}

    before = contents()
    status, out, _ = levitune("analyze", run, "--json")
    assert (status, json.loads(out)) == (0, json.loads((run / "result.json").read_text()))
    assert levitune("analyze", run, "--out", run)[0] == 2
    assert contents() == before


def test_settings_for_a_run_change_only_what_they_name(run):
    other = api.analyze(run, {"method": "published", "search": {"frames": 50}}).result
    assert (other.seed, other.next["frames"], other.hypotheses) == (7, 50, {})
    assert other.stopping.reason == "2 experiments are done"
    assert "expected_bits" not in other.experiments[0]


def test_a_resonance_just_beyond_the_data_is_found_on_another_rig(tmp_path):
    cell = Simulation(resonance_hz=1.2e6, half_width_hz=5e3, tracers=10, clumping=False)
    table = tracks_table(sweep(cell, offsets=(-4, -2.5, -1.5, -0.7)))
    table.to_csv(tmp_path / "tracks.csv")
    result = api.analyze(tmp_path / "tracks.csv").result
    for name in ("resonance_hz", "half_width_hz", "peak_rate_per_s"):
        found = result.parameters[name]
        assert abs(found.median - getattr(cell, name)) < 3.5 * found.sd
    assert result.parameters["resonance_hz"].q05 > table.frequency_hz.max()
    assert 1.1e6 < result.next["frequency_hz"] < 1.3e6


def test_recordings_and_a_shuffled_table_with_gaps_give_the_clean_answer(tracks, tmp_path):
    clean, table = api.analyze(tracks), tracks_table(sweep(offsets=OFFSETS))
    stray = table[:3].assign(experiment=[1, 1, 99], frequency_hz=9e6, size_px=[None, None, 5])
    messy = pd.concat([table, stray]).sample(frac=1, random_state=0).rename(columns=str.upper)
    messy.to_csv(tmp_path / "messy.csv", sep=";", decimal=",", encoding="utf-8-sig")
    result = api.analyze(tmp_path / "messy.csv").result
    assert (result.parameters, result.next) == (clean.result.parameters, clean.result.next)
    assert result.left_out == {
        "rows without a value for size_px": 2,
        "experiments without usable tracers": 1,
    }

    for number, part in table.groupby("experiment"):
        part.iloc[:, 3:].to_csv(tmp_path / f"{number}.csv")
    listed = table.groupby("experiment")[["frequency_hz", "release_s"]].first()
    listed.assign(video=[f"{number}.csv" for number in listed.index]).to_csv(tmp_path / "list.csv")
    assert api.analyze(tmp_path / "list.csv").samples.equals(clean.samples)


def test_the_command_prints_the_answer_and_saves_what_a_report_needs(levitune, tracks, tmp_path):
    (tmp_path / "cell.toml").write_text('method = "published"')
    arguments = "analyze", tracks, "--config", "cell.toml"
    status, out, _ = levitune(*arguments, "--out", "kept", "--cross-check")
    assert status == 0
    assert all(words in out for words in ("Resonance", " MHz", "Next: ", "emcee", "Agreed"))
    assert "Stopped" not in out
    assert (tmp_path / "kept" / "summary.png").read_bytes().startswith(b"\x89PNG")
    printed = json.loads(levitune(*arguments, "--json")[1])
    assert api.load(tmp_path / "kept").result.model_dump(mode="json") == printed
    assert [record["label"] for record in printed["experiments"]] == ["1", "2", "3"]


@pytest.mark.parametrize(
    ("arguments", "settings", "message"),
    [
        (["absent.csv"], "", "cannot read absent.csv"),
        (["."], "", "is not a run directory"),
        (["film.tif"], "", "film.tif is footage"),
        (["TRACKS"], "[search]\nband_hz = [1e6, 2e6]", "line 2: frequency_hz is 3700000, outside"),
        (["TRACKS"], "[search]\nframs = 3", "did you mean 'search.frames'"),
        (["TRACKS"], "[stop]\nresonace_sd_hz = 5", "precision on 'resonace_hz'"),
        (["TRACKS"], 'experiment = "orbit"', "is not for levitation"),
        (["TRACKS", "--figure", "nowhere/a.png"], "", "there is no folder nowhere"),
    ],
    ids=range(8),
)
def test_bad_input_gets_one_line_and_status_2(
    levitune, tracks, tmp_path, arguments, settings, message
):
    (tmp_path / "cell.toml").write_text(settings)
    arguments = [tracks if argument == "TRACKS" else argument for argument in arguments]
    status, out, err = levitune("analyze", *arguments, "--config", "cell.toml", "--json")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
