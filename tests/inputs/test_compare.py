import json

import pandas as pd
import pytest
from tests.inputs.made import REFERENCE, sweep, tracks_table

from levitune import api
from levitune.api.earlier import starting_from
from levitune.experiments.registry import plan_from
from levitune.web.tables import tables

GENERATOR = {"driver": "x:Y", "amplitude_vpp": 5, "max_amplitude_vpp": 6, "load": "50"}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """The same cell twice, and once moved by half a width and driven at half the amplitude."""
    folder = tmp_path_factory.mktemp("days")
    moved = REFERENCE.model_copy(update={"resonance_hz": 3.73e6, "peak_rate_per_s": 7.5})
    for seed, (name, cell, vpp) in enumerate(
        [("mon", REFERENCE, 5), ("tue", REFERENCE, 5), ("wed", moved, 2.5)]
    ):
        table = tracks_table(sweep(cell, seed=seed)).assign(amplitude_vpp=vpp)
        table.assign(elapsed_s=12.5 * table.experiment).to_csv(folder / f"{name}.csv", index=False)
        api.analyze(folder / f"{name}.csv").save(folder / name)
    return folder


def test_only_what_moved_is_called_changed(levitune, saved):
    status, out, _ = levitune("compare", saved / "mon", saved / "tue", saved / "wed", "--json")
    found = json.loads(out)
    changed = [
        [n for n, c in each["changes"].items() if c["changed"]] for each in found["calibrations"]
    ]
    assert (status, changed) == (0, [[], [], ["resonance_hz"]])
    moved = found["calibrations"][2]["changes"]["resonance_hz"]["difference"]
    assert moved["median"] == pytest.approx(1e4, abs=3 * moved["sd"])
    assert "given at 5 Vpp" in found["notes"][0]


def test_the_comparison_is_printed_and_drawn(levitune, saved, tmp_path):
    status, out, _ = levitune("compare", saved / "mon", saved / "wed")
    assert (status, out.count("changed"), out.count("within the errors")) == (0, 1, 3)
    assert (tmp_path / "comparison.png").stat().st_size > 20_000


@pytest.mark.parametrize(
    ("names", "message"),
    [(["mon"], "from 2 to"), (["mon", "mon"], "named twice"), (["mon", "sun"], "does not exist")],
)
def test_what_cannot_be_compared_is_named(levitune, saved, names, message):
    status, _, err = levitune("compare", *(saved / name for name in names))
    assert status == 2
    assert message in err


def test_exported_tracks_keep_their_times_and_amplitudes(saved, tmp_path):
    first = api.load(saved / "wed")
    tables(first.scene)["data"]().to_csv(tmp_path / "data.csv", index=False)
    assert set(pd.read_csv(tmp_path / "data.csv").elapsed_s) == {0, 12.5, 25, 37.5, 50}
    pd.testing.assert_frame_equal(api.analyze(tmp_path / "data.csv").summary, first.summary)


def test_rates_are_given_at_the_generators_amplitude(saved):
    found = api.analyze(saved / "wed.csv", {"generator": GENERATOR}).result
    rate = found.parameters["peak_rate_per_s"]
    assert rate.q05 < 30 < rate.q95
    assert "The power of the amplitude is assumed" in " ".join(found.notes)


def test_a_run_takes_an_earlier_calibration_into_its_settings(saved):
    earlier = starting_from(plan_from({}), saved / "wed").kind.settings.earlier
    assert (earlier.source, earlier.amplitude_vpp) == ("wed", 2.5)
    assert earlier.resonance_hz.mean == pytest.approx(3.73e6, abs=5e3)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"search": {"band_hz": [1e6, 2e6]}}, "outside search.band_hz"),
        ({"experiment": "orbit"}, "--from is for levitation"),
        ({"method": "published"}, "takes neither --from"),
        ({"search": {"amplitude_vpp": [2, 7]}, "generator": GENERATOR}, "over generator.max_amp"),
        ({"search": {"amplitude_vpp": [2, 5]}}, "needs the amplitude and limit"),
    ],
)
def test_a_start_that_cannot_work_is_refused(saved, settings, message):
    with pytest.raises(api.InputError, match=message):
        starting_from(plan_from(settings), saved / "mon")
