"""The Analog Discovery's driver and dwfpy's channels, over a stand-in for the WaveForms library."""

from types import SimpleNamespace

import pytest

from levitune.instruments.drivers import make_generator
from levitune.instruments.generators.drive import Drive
from levitune.instruments.interfaces import InstrumentError
from levitune.instruments.settings import GeneratorSettings

dwfpy = pytest.importorskip("dwfpy")
BASE = {"driver": "digilent", "resource": "210321A00001", "load": "high-z", "lift_s": 0}


@pytest.fixture
def device(monkeypatch):
    """Settings reach the output only when it is configured. It starts running, and modulated."""
    device = SimpleNamespace(handle=1, name="Analog Discovery 2", serial_number=BASE["resource"])
    device.open = device.close = lambda: None
    device.running, device.output, held = True, {}, {("enable", 2): 1}
    device.limits = limits = {"amplitude": 5.0, "frequency": 12e6}

    def configure(handle, channel, start):
        device.output, device.running = dict(held), device.running if start == 3 else bool(start)

    calls = {"count": lambda h: 4, "node_info": lambda h, c: 0b111, "configure": configure}
    calls |= {"reset": lambda h, c: None, "idle_set": lambda h, c, idle: None}
    calls["status"] = lambda h, c: 3 if device.running else 0
    for name in ("enable", "function", "frequency", "amplitude", "offset", "symmetry"):
        calls[f"node_{name}_get"] = lambda h, c, node, name=name: held[name, node]
        calls[f"node_{name}_set"] = lambda h, c, node, value, name=name: held.update(
            {(name, node): min(value, limits.get(name, value))}
        )
    for name, call in calls.items():
        monkeypatch.setattr(dwfpy.bindings, f"dwf_analog_out_{name}", call)
    monkeypatch.setattr(dwfpy.bindings, "dwf_param_set", lambda *arguments: None, raising=False)
    device.analog_output = dwfpy.analog_output.AnalogOutput(device)
    monkeypatch.setattr(dwfpy, "Device", lambda serial_number: device)
    return device


def drive_at(amplitude_vpp):
    settings = GeneratorSettings(**BASE, amplitude_vpp=amplitude_vpp, max_amplitude_vpp=20)
    return Drive(make_generator(settings), settings, (1.9e6, 2.1e6))


def test_an_experiment_drives_a_plain_sine_of_half_the_peak_to_peak_amplitude(device):
    drive = drive_at(5)
    assert drive.start() == "Digilent Analog Discovery 2 210321A00001"
    assert not device.running
    for frequency_hz in (2e6, 2.05e6):
        drive.hold([frequency_hz], 0)
        assert (device.running, device.output["frequency", 0]) == (True, frequency_hz)
    drive.release(1.95e6)
    assert not device.running
    drive.probe()
    carrier = [device.output[name, 0] for name in ("function", "frequency", "amplitude", "offset")]
    assert carrier == [1, 1.95e6, 2.5, 0]
    assert [device.output["enable", node] for node in range(3)] == [1, 0, 0]
    drive.close()
    assert not device.running


def test_a_clipped_amplitude_and_a_load_of_50_ohms_are_refused(device):
    with pytest.raises(InstrumentError, match=r"reads 10\.0 Vpp, not the 12 Vpp"):
        drive_at(12).start()
    with pytest.raises(ValueError, match="open circuit"):
        GeneratorSettings(**BASE | {"load": "50"}, amplitude_vpp=1, max_amplitude_vpp=1)


def test_a_small_amplitude_gets_no_allowance_for_rounding_and_a_clipped_frequency_is_named(device):
    device.limits["amplitude"] = 0.0496
    with pytest.raises(InstrumentError, match=r"reads 0\.0992 Vpp, not the 0\.1 Vpp"):
        drive_at(0.1).start()
    device.limits["frequency"] = 2e6
    with pytest.raises(InstrumentError, match=r"reads 2000000\.0; check that search\.band_hz"):
        drive_at(0.05).start()
