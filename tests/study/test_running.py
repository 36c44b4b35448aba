import json
import multiprocessing

import numpy as np
import pytest
from tests.study import line

from levitune.base.errors import InputError, RunError
from levitune.bayes.user_model.science import ModelScience
from levitune.sim.response import truth
from levitune.sim.settings import Simulation
from levitune.study import jobs, pools
from levitune.study.cases import PARAMETERS, CellCase, ModelCase
from levitune.study.runner import run_trials
from levitune.study.trial import Trial, run_trial, trials_for
from levitune.vision.settings import Tracking

MODEL = "tests.study.line:model"


@pytest.fixture(scope="module")
def trials():
    return trials_for(ModelCase.of(MODEL), {"ours": 2, "sweep": 3, "random": 2}, [1, 2])


@pytest.fixture(scope="module")
def outcomes(trials):
    return run_trials(trials, workers=1)


def test_each_strategy_chooses_its_own_way_and_learns_what_the_closed_form_says(outcomes):
    chosen = [[record["x"] for record in outcome.experiments] for outcome in outcomes]
    assert chosen[0] == pytest.approx([17 / 18] * 2)
    assert chosen[1] == pytest.approx([1 / 2, 1 / 6, 5 / 6])
    assert chosen[2] != chosen[5]
    for outcome, x in zip(outcomes, chosen, strict=True):
        sd = outcome.cycles[-1].findings.parameters["slope"].sd
        assert sd == pytest.approx((1 + np.sum(np.square(x)) / 0.25) ** -0.5, rel=0.08)
        assert outcome.cycles[-1].elapsed_s == 2 * len(x)
    truths = [outcome.cycles[-1].truth["slope"] for outcome in outcomes]
    assert truths[0] == truths[1] == truths[2] != truths[3]


def test_worker_processes_give_the_same_outcomes_and_none_is_left(trials, outcomes):
    before = set(multiprocessing.active_children())
    assert run_trials(trials, workers=2) == outcomes
    assert set(multiprocessing.active_children()) == before


def test_a_dask_cluster_gives_the_same_outcomes(trials, outcomes):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
    ) as cluster:
        assert run_trials(trials, scheduler=cluster.scheduler_address) == outcomes
        assert sum(worker.state.executed_count for worker in cluster.workers.values()) == 6


@pytest.mark.parametrize("address", ["127.0.0.1", "127.0.0.1:port", "http://127.0.0.1:8787"])
def test_a_malformed_scheduler_address_is_refused_before_any_connection(trials, address):
    pytest.importorskip("distributed")
    with pytest.raises(InputError, match="not a scheduler's address"):
        run_trials(trials, scheduler=address)


def test_an_interrupted_study_runs_only_what_is_missing(trials, outcomes, tmp_path, monkeypatch):
    def interrupt(done, total):
        if done == 4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_trials(trials, tmp_path, workers=1, on_progress=interrupt)
    (tmp_path / jobs.file_name(trials[0])).write_text('{"trial": ')
    ran = []
    monkeypatch.setattr(pools, "work", lambda job: ran.append(job) or jobs.work(job))
    assert run_trials(trials, tmp_path, workers=1) == outcomes
    assert ran == [jobs.job_of(trials[index]) for index in (0, 4, 5)]


def test_campaigns_of_other_code_or_another_model_are_neither_reused_nor_run(trials, monkeypatch):
    name, job = jobs.file_name(trials[0]), json.loads(jobs.job_of(trials[0]))
    assert jobs.work(json.dumps({**job, "code": "older"}))[0] == "refused"
    monkeypatch.setattr(line, "model", line.line(noise_sd=0.6))
    assert jobs.file_name(trials[0].model_copy(update={"case": ModelCase.of(MODEL)})) != name
    with pytest.raises(InputError, match="another version of the model"):
        run_trials(trials, workers=1)


def test_a_crash_is_reported_after_the_other_campaigns_are_kept(trials, tmp_path, monkeypatch):
    infer = ModelScience.infer

    def failing(self, summaries, rng):
        return 1 / 0 if len(summaries) == 3 else infer(self, summaries, rng)

    monkeypatch.setattr(ModelScience, "infer", failing)
    with pytest.raises(RunError, match=r"1 of 3 .* 'sweep' with seed 1: ZeroDivisionError"):
        run_trials(trials[:3], tmp_path, workers=1)
    assert len(list(tmp_path.iterdir())) == 2


def test_strategies_meet_the_same_cell_and_a_sweep_covers_the_band():
    case = CellCase(drawn=PARAMETERS)
    sweep, published = (run_trial(t) for t in trials_for(case, {"sweep": 2, "published": 1}, [7]))
    assert sweep.cycles[-1].truth == published.cycles[-1].truth == truth(case.cell(7))
    assert case.cell(7) != case.cell(8)
    assert sorted(record["frequency_hz"] for record in sweep.experiments) == [3.625e6, 3.875e6]
    assert "published" in " ".join(published.cycles[-1].findings.notes)
    spent_s = [e["hold_s"] + e["release_s"] + 99 / e["frame_rate_hz"] for e in sweep.experiments]
    assert sweep.cycles[-1].elapsed_s == pytest.approx(sum(spent_s))


def test_a_cell_without_tracers_ends_its_campaign_with_the_reason():
    outcome = run_trial(Trial(case=CellCase(simulation=Simulation(tracers=0)), seed=0))
    assert outcome.ended_early
    assert len(outcome.cycles) == 1


def test_through_frames_the_tracker_reports_the_simulated_tracers():
    simulation = Simulation(frame_px=(200, 200), tracers=4, debris=False)
    case = CellCase(simulation=simulation, tracking=Tracking(diameter_px=17))
    setting = {"frequency_hz": 3.72e6, "frame_rate_hz": 100, "frames": 20, "release_s": 2}
    setting |= {"hold_frequency_hz": 3.72e6, "hold_s": 1}
    filmed, drawn = (
        each.open("ours", 0).measure(setting).table
        for each in (case, CellCase(simulation=simulation))
    )
    starts_px = [np.sort(table["x_px"][table["time_s"] == 0]) for table in (filmed, drawn)]
    assert starts_px[0] == pytest.approx(starts_px[1], abs=1)


def test_with_a_range_of_amplitudes_the_answer_is_at_the_amplitude_of_the_truth():
    case = CellCase(settings={"search": {"amplitude_vpp": (2, 10)}})
    last = run_trial(Trial(case=case, experiments=6, seed=0)).cycles[-1]
    rate = last.findings.parameters["peak_rate_per_s"]
    assert rate.median == pytest.approx(last.truth["peak_rate_per_s"], rel=0.4)
