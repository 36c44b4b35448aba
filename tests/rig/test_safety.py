"""The rules that hold around any generator, a user's own class included."""

import asyncio
from itertools import groupby

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.rig.emulated_rig import generator_settings
from tests.rig.mock_generator import MockGenerator
from tests.rig.waiting import wait_for

from levitune.actors.generator import GeneratorActor
from levitune.instruments import drivers
from levitune.instruments import messages as ask
from levitune.instruments.generators.drive import Drive
from levitune.instruments.interfaces import InstrumentError
from levitune.instruments.settings import GeneratorSettings
from levitune.levitation.pace import HOLD_STEP_S

BAND_HZ = (3.5e6, 4e6)


def started(**changes):
    settings = GeneratorSettings(
        driver="tests.rig.plug_ins:PaperGenerator",
        **{"amplitude_vpp": 5, "max_amplitude_vpp": 10, "load": "50", "lift_s": 0} | changes,
    )
    generator = drivers.make_generator(settings)
    drive = Drive(generator, settings, BAND_HZ)
    drive.start()
    return drive, generator


def idle(drive, generator, duration_s):
    for _ in range(round(duration_s / HOLD_STEP_S)):
        generator.clock.time_s += HOLD_STEP_S
        drive.tend()


frequency = st.floats(3.4e6, 4.1e6)
frequencies = st.lists(frequency, min_size=1, max_size=3)
commands = st.one_of(
    st.tuples(st.just("hold"), frequencies, st.floats(0, 3)),
    st.tuples(st.just("hold_again"), frequencies),
    st.tuples(st.just("release"), frequency),
    st.tuples(st.sampled_from(["probe", "off", "interrupt"])),
    st.tuples(st.just("idle"), st.floats(0, 3)),
)


@given(st.lists(commands, max_size=15))
def test_no_sequence_of_commands_leaves_the_band_or_exceeds_the_on_time(sequence):
    drive, generator = started(max_on_s=2, lift_s=5)
    for name, *arguments in sequence:
        try:
            if name == "idle":
                idle(drive, generator, *arguments)
            else:
                getattr(drive, name)(*arguments)
        except InstrumentError:
            assert not generator.on
        assert drive.output == ("on" if generator.on else "off")
    drive.close()
    assert not generator.on
    assert all(BAND_HZ[0] <= hz <= BAND_HZ[1] for _, on, hz in generator.log if on)
    edges_s = [next(group)[0] for _, group in groupby(generator.log, key=lambda entry: entry[1])]
    assert all(
        off - on <= 2.001 + HOLD_STEP_S
        for on, off in zip(edges_s[1::2], edges_s[2::2], strict=True)
    )


def test_an_amplitude_above_the_limit_is_refused_whatever_the_driver_says():
    with pytest.raises(InstrumentError, match=r"12 Vpp, above generator\.max_amplitude_vpp"):
        started(options={"vpp": 12})


def test_an_amplitude_beyond_the_limit_never_reaches_the_generator():
    drive, generator = started()
    drive.hold([3.7e6], 0, 10)
    with pytest.raises(InstrumentError, match="max_amplitude_vpp"):
        drive.renew([3.7e6], 10.01, 0)
    assert (generator.vpp, generator.on) == (10, False)


def test_a_lease_outlasts_the_on_time_only_while_it_is_renewed_and_never_switches_on():
    drive, generator = started(max_on_s=30)
    drive.hold([3.7e6], 0)
    for _ in range(20):
        drive.renew([3.71e6], 4, 1)
        idle(drive, generator, 8)
    assert generator.on
    idle(drive, generator, 1.1)
    assert not generator.on
    for frequencies_hz in ([3.7e6], []):
        with pytest.raises(InstrumentError, match="lease ran out"):
            drive.renew(frequencies_hz, 4, 0)
    assert [on for on, _ in groupby(on for _, on, _ in generator.log)] == [False, True, False]


def test_only_the_first_probe_after_a_release_switches_on():
    drive, generator = started()
    for before in ([], ["hold"], ["hold", "release", "probe"], ["hold", "release", "off"]):
        for name in before:
            getattr(drive, name)(*{"hold": ([3.7e6], 1), "release": (3.8e6,)}.get(name, ()))
        with pytest.raises(InstrumentError, match="must follow a release"):
            drive.probe()
        assert not generator.on


def test_a_hold_steps_evenly_and_goes_on_stepping_between_commands():
    drive, generator = started()
    generator.log.clear()
    drive.hold([3.5e6, 3.75e6, 4e6], 0.1)
    idle(drive, generator, 0.06)
    steps = [(time_s, hz) for time_s, on, hz in generator.log if on]
    assert [hz for _, hz in steps] == [3.5e6, 3.75e6, 4e6] * 3
    assert [time_s for time_s, _ in steps] == pytest.approx([HOLD_STEP_S * n for n in range(9)])


@pytest.mark.parametrize(("next_hz", "waits_s"), [(3.7002e6, 0.5), (3.71e6, 2.0)])
def test_time_spent_on_the_same_hold_counts(next_hz, waits_s):
    drive, generator = started()
    drive.hold([3.7e6], 1)
    drive.release(3.8e6)
    drive.probe()
    drive.hold_again([3.7e6])
    idle(drive, generator, 1.5)
    asked_s = generator.clock.now_s()
    assert drive.hold([next_hz], 2) == pytest.approx(2)
    assert generator.clock.now_s() - asked_s == pytest.approx(waits_s)


def test_tracers_that_have_had_time_to_sink_get_a_long_hold():
    drive, _ = started(lift_s=10)
    assert drive.hold([3.7e6], 1) == pytest.approx(10)
    assert drive.hold([3.8e6], 1) == pytest.approx(1)


def test_a_probe_that_the_on_time_cut_short_is_not_passed_off_as_whole():
    drive, generator = started(max_on_s=2)
    drive.hold([3.7e6], 1)
    drive.release(3.8e6)
    drive.probe()
    idle(drive, generator, 3)
    with pytest.raises(InstrumentError, match="cut short"):
        drive.hold_again([3.7e6])


@pytest.fixture
async def actor_and_mock():
    with MockGenerator() as mock:
        settings = generator_settings(mock, max_on_s=3600, lift_s=0)
        actor = GeneratorActor(ask.GeneratorConfig(generator=settings, band_hz=BAND_HZ))
        await actor.start()
        yield actor, mock
        await actor.close()


async def test_making_safe_ends_a_long_hold_and_whatever_was_queued_behind_it(actor_and_mock):
    actor, mock = actor_and_mock
    hold = ask.Hold(frequencies_hz=(3.7e6,), duration_s=3000)
    holds = [asyncio.create_task(actor.handle(hold)) for _ in range(2)]
    await asyncio.to_thread(wait_for, lambda: mock.on)
    assert actor.state == {"output": "on", "frequency_hz": 3.7e6}
    mock.history.clear()
    await actor.make_safe()
    for task in holds:
        with pytest.raises(InstrumentError, match="told to stop"):
            await task
    assert actor.state["output"] == "off"
    assert not any(on for _, on, _, _ in mock.history)


async def test_a_second_command_cannot_take_the_generator_of_a_run(actor_and_mock, monkeypatch):
    actor, mock = actor_and_mock
    await actor.handle(ask.Hold(frequencies_hz=(3.7e6,), duration_s=0))
    monkeypatch.setattr(drivers, "_HANDOVER_S", 0)
    second = GeneratorActor(actor.config)
    with pytest.raises(InstrumentError, match="another levitune command"):
        await second.start()
    await second.make_safe()
    assert mock.on


async def test_making_safe_outlasts_a_short_loss_of_the_connection(actor_and_mock, monkeypatch):
    actor, mock = actor_and_mock
    monkeypatch.setattr("levitune.actors.generator._PATIENCE_S", 60)
    await actor.handle(ask.Hold(frequencies_hz=(3.7e6,), duration_s=0))
    mock.unplug()
    safe = asyncio.create_task(actor.make_safe())
    await asyncio.to_thread(wait_for, lambda: actor.state["output"] == "unconfirmed")
    mock.plug_in()
    await safe
    assert (actor.state["output"], mock.on) == ("off", False)
