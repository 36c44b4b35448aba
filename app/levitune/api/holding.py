"""A hold around a block of the user's own code."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from levitune.api.hold_request import HoldRequest
from levitune.api.results import AnyPath
from levitune.api.running import Config
from levitune.base.errors import RunError
from levitune.levitation.holding.values import Change
from levitune.protocol.control import Action, Status
from levitune.protocol.sockets import run_loop
from levitune.records.field import HOLDING, PROBING, FieldRow, HoldSummary, read_summary
from levitune.records.reader import Run, is_run
from levitune.supervision.control import control
from levitune.supervision.holding.adjusting import change_of
from levitune.supervision.lifecycle import StillOn
from levitune.supervision.run import Caller

if TYPE_CHECKING:
    from pandas import DataFrame

_POLL_S = 0.2  # on Windows, only a wait that ends lets Ctrl-C through


class Hold:
    """What `hold` yields. While it runs, whatever ended it early is raised by the next call."""

    def __init__(self, path: Path, ending: Future[None]) -> None:
        self.directory = path
        self._ending = ending

    @property
    def running(self) -> bool:
        return not self._ending.done()

    @property
    def summary(self) -> HoldSummary:
        """The goal, the totals, the warnings that stand, and the present field."""
        if self.running and (summary := self._ask("status").hold):
            return HoldSummary.model_validate(summary)
        if not self.running:
            self._ending.result()
        return read_summary(Run(self.directory))

    @property
    def field(self) -> FieldRow:
        """As it is now. It has the columns of the record."""
        field = self.summary.field
        assert field is not None
        return field

    @property
    def record(self) -> "DataFrame":
        """The field against time, so far."""
        from levitune.figures.hold import field_table  # matplotlib is slow to import

        return field_table(self.directory)

    def set_target(
        self, *, energy_j_m3: float | None = None, amplitude_vpp: float | None = None
    ) -> None:
        """Returns once the hold has acted on it, as far as the limits allow."""
        self._adjust(change_of(energy_j_m3, amplitude_vpp, None))

    def no_probes(self, duration_s: float) -> None:
        """For so long from now; zero allows them again. Returns once no probe is under way."""
        self._adjust(change_of(None, None, duration_s))

    def wait(self, duration_s: float | None = None) -> None:
        """For so long by the rig's clock, or until the hold ends."""
        end_s = self.field.time_s + duration_s if duration_s is not None else None
        self._until(lambda: end_s is not None and self.field.time_s >= end_s)

    def _adjust(self, change: Change) -> None:
        if not self.running:
            self._ending.result()
        self._ask("adjust", change)
        self._until(lambda: not self.summary.adjusting)

    def _has_begun(self) -> bool:
        field = self.summary.field if is_run(self.directory) else None
        if field is None or field.state not in HOLDING + PROBING:
            return False
        return not self.summary.adjusting

    def _until(self, condition: Callable[[], bool]) -> None:
        while self.running and not condition():
            time.sleep(_POLL_S)
        if not self.running:
            self._ending.result()

    def _ask(self, action: Action, change: Change | None = None) -> Status:
        # A notebook's own thread has an event loop already.
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(run_loop, control(self.directory, action, change)).result()


@contextmanager
def hold(
    config: Config = None,
    *,
    energy_j_m3: float | None = None,
    amplitude_vpp: float | None = None,
    frequency_hz: float | None = None,
    duration_s: float | None = None,
    earlier: AnyPath | None = None,
    simulate: bool = False,
    real_time: bool = True,
    seed: int | None = None,
    out: AnyPath | None = None,
    say: Callable[[str], None] | None = None,
) -> Iterator[Hold]:
    """As ``levitune hold``. The block begins on resonance, and the output is off after it.

    `earlier` is ``--from``. `say` gets notes and warnings, from another thread.
    """
    request = HoldRequest.of(
        config,
        energy_j_m3=energy_j_m3,
        amplitude_vpp=amplitude_vpp,
        frequency_hz=frequency_hz,
        duration_s=duration_s,
        earlier=Path(earlier) if earlier else None,
        simulate=simulate,
        real_time=real_time,
        seed=seed,
        out=Path(out) if out else None,
    )
    caller, thread = Caller(on_note=say), ThreadPoolExecutor(1, "hold")
    try:
        held = Hold(request.path, ending := thread.submit(request.carry_out, caller))
        held._until(held._has_begun)
        if held.summary.field is None:
            raise RunError("the hold was stopped before it began")
        yield held
    except BaseException as error:
        _switch_off(caller, thread)
        # That the output may still be on matters more than what the block raised.
        if isinstance(failure := ending.exception(), StillOn) and failure is not error:
            raise failure from error
        raise
    _switch_off(caller, thread)
    ending.result()


def _switch_off(caller: Caller, thread: ThreadPoolExecutor) -> None:
    caller.ask_to_stop()
    last = thread.submit(lambda: None)
    while not last.done():
        with suppress(KeyboardInterrupt):
            wait([last], _POLL_S)
    thread.shutdown()
