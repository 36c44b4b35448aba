from types import SimpleNamespace

import pytest

from levitune.records import layout
from levitune.records.field import FieldRow, read_totals
from levitune.records.hold_writer import HoldWriter


def writer(path):
    return HoldWriter(SimpleNamespace(path=path, queue=lambda work: work()), lambda row: None)


def write(path, *rows):
    record = writer(path)
    for time_s, state in rows:
        record.row(FieldRow(time_s=time_s, unix_time_s=0, state=state))
    record.close()
    return record.totals


def test_totals_leave_out_searches_and_breaks_and_survive_a_row_that_a_crash_cut_short(tmp_path):
    write(
        tmp_path, (0, "searching"), (20, "following"), (50, "release"), (53, "probe"), (54, "blind")
    )
    with (tmp_path / layout.FIELD).open("ab") as file:
        file.write(b"99.0,0.0,following,3.7e6,5.0,1,1,1,1,1,1,1,2")
    totals = write(tmp_path, (60, "off"), (500, "following"), (510, "off"))
    assert totals == read_totals(tmp_path)
    assert (totals.held_s, totals.probing_s, totals.blind_s) == pytest.approx((50, 4, 6))
    assert (totals.probes, totals.breaks) == (1, 1)


def test_only_the_latest_probes_that_fit_the_budget_are_kept_even_across_a_resume(tmp_path):
    for _ in range(2):
        record = writer(tmp_path)
        for _ in range(4):
            folder = record.next_probe()[1]
            assert record.make_room(300, budget_mb=0.001, reserve_mb=0)
            folder.mkdir(parents=True)
            (folder / layout.FRAMES).write_bytes(bytes(300))
            record.keep(folder)
    assert not record.make_room(2000, budget_mb=0.001, reserve_mb=0)
    assert sorted(int(p.name) for p in (tmp_path / layout.PROBE_FOLDERS).iterdir()) == [6, 7, 8]
