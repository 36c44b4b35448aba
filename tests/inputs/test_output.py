import io
import json
import subprocess
import sys

from levitune.bayes.contract import Check, Estimate
from levitune.bayes.progress import Result
from levitune.bayes.stopping import Verdict
from levitune.cli.output import Printer

RESULT = Result(
    parameters={
        "peak_rate_per_s": Estimate(median=30.123, sd=1.46, q05=27.8, q95=32.6),
        "resonance_hz": Estimate(median=3720123.4, sd=612.0, q05=3719100.0, q95=3721100.0),
    },
    derived={"energy_density_j_m3": Estimate(median=9.5, sd=0.5, q05=8.7, q95=10.3)},
    log_evidence=-3.0,
    log_evidence_sd=0.1,
    hypotheses={"no_peak": 0.0, "one_peak": 0.97, "two_peaks": 0.03},
    checks=[Check(name="line_shape", passed=False, message="Look for a bubble.")],
    notes=["[bold]cell[/wrong] :smile: \x1b[2J 耻"],
    experiments=[{"frequency_hz": 3.75e6, "frame_rate_hz": 100.0, "particles": 20}] * 2,
    left_out={"rows without a value for size_px": 3},
    next={"frequency_hz": 3.701e6, "frame_rate_hz": 180.0, "frames": 100, "expected_bits": 0.8},
    stopping=Verdict(stop=True, reason="2 experiments are done", experiments_needed=4),
    seed=1,
)


def words(text):
    return [" ".join(line.split()) for line in text.splitlines() if line]


def test_the_final_table_has_units_sensible_digits_and_users_text_as_typed(capsys):
    Printer().final(RESULT)
    assert words(capsys.readouterr().out) == [
        "Median ± sd 90% interval",
        "Peak rate 30.1 ± 1.5 /s 27.8 to 32.6 /s",
        "Resonance 3.72012 ± 0.00061 MHz 3.71910 to 3.72110 MHz",
        "Energy density 9.50 ± 0.50 J/m³ 8.70 to 10.30 J/m³",
        "Hypotheses: one peak 97.0%, two peaks 3.0%, no peak <0.1%",
        "Check failed (line shape): Look for a bubble.",
        "Note: [bold]cell[/wrong] :smile: [2J 耻",
        "Left out: 3 rows without a value for size_px",
        "Next: 3.7010 MHz, 180 frames/s; 0.8 bits expected",
        "Stopped: 2 experiments are done",
        "Experiments still needed for that precision: about 4",
    ]


def test_each_experiment_gets_one_line_and_json_stands_alone(capsys):
    printer = Printer(as_json=True)
    printer.progress(RESULT)
    printer.progress(RESULT)
    printer.final(RESULT)
    out, err = capsys.readouterr()
    assert Result.model_validate(json.loads(out)) == RESULT
    first, second = words(err)
    assert first == "1 3.7500 MHz 100 frames/s 20 tracers"
    assert second.endswith("resonance 3.72012 ± 0.00061 MHz check failed: line_shape")


def test_any_kind_of_experiment_is_shown_in_its_own_terms(capsys):
    orbit = {
        "parameters": {"period_d": Estimate(median=800.2, sd=12.0, q05=780.0, q95=820.0)},
        "experiments": [{"time_d": 2450001.23456}],
        "next": {"time_d": 2450100.5, "expected_bits": 2.0},
        "checks": [],
    }
    Printer().progress(RESULT.model_copy(update=orbit))
    assert words(capsys.readouterr().out) == ["1 time 2450001.235 d period 800 ± 12 d"]


def test_a_legacy_console_gets_plain_spellings(monkeypatch):
    monkeypatch.setattr(sys, "stdout", console := io.TextIOWrapper(io.BytesIO(), encoding="ascii"))
    Printer().final(RESULT)
    assert b"9.50 +/- 0.50 J/m^3" in console.buffer.getvalue()


def test_help_loads_no_numerical_library_and_threads_are_limited_before_one_does():
    script = (
        "import atexit, os, sys; from levitune.cli.main import main\n"
        "os.environ['OPENBLAS_NUM_THREADS'] = '8'\n"
        "heavy = {'numpy', 'pydantic', 'rich', 'zmq'}\n"
        "threads = lambda: os.environ['OPENBLAS_NUM_THREADS']\n"
        "atexit.register(lambda: print(heavy & set(sys.modules), threads()))\n"
        "main()"
    )
    done = subprocess.run([sys.executable, "-c", script, "--help"], capture_output=True, text=True)
    assert done.returncode == 0
    assert "analyze" in done.stdout
    assert done.stdout.endswith("set() 1\n")
