"""The supervisor's side of a run directory. Writes happen in order, in a thread of their own."""

import asyncio
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from importlib import import_module
from itertools import count
from pathlib import Path

from levitune.base.errors import RunError
from levitune.bayes.contract import Observation, Posterior, Proposal, Setting
from levitune.bayes.progress import Result
from levitune.records import events, files, layout
from levitune.records.journal import Journal
from levitune.records.reader import Run
from levitune.records.settings_copy import is_current, settings_text


class Writer:
    """Each method queues its work and returns. `flush` waits until all of it is on disk."""

    def __init__(
        self, path: Path, on_written: Callable[[events.Event], None] = lambda event: None
    ) -> None:
        self.path, self._on_written = path, on_written
        self.run = Run(path)
        """Up to date after every `flush`."""
        try:
            self._journal = Journal(path)
        except (OSError, sqlite3.Error) as error:
            raise self._unwritable(error) from None
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="records")
        self._error: Exception | None = None

    def add(self, event: events.Event) -> None:
        self.queue(partial(self._enter, [], event))

    def secret(self, name: str, text: str) -> None:
        self.queue(partial(files.write_text, self.path / name, text, private=True))

    def intended(self, attempt: int, setting: Setting) -> None:
        folder = layout.attempt_folder(self.path, attempt)
        self.queue(partial(folder.mkdir, parents=True, exist_ok=True))
        self.add(events.Intended(attempt=attempt, setting=setting))

    def settle(self, event: events.Settled) -> None:
        def show() -> None:
            if not is_current(self.run, event.settings):
                text = settings_text(self.run, event.settings)
                with suppress(PermissionError):  # on Windows, it is open in another program
                    files.write_text(self.path / layout.SETTINGS, text)

        self.add(event)
        self.queue(show)
        self._thread.submit(import_module, "levitune.inputs.csv_file")  # before a table needs it

    def observed(self, attempt: int, observation: Observation) -> None:
        event = events.Observed(
            attempt=attempt,
            setting=observation.setting,
            elapsed_s=observation.elapsed_s,
            left_out=observation.left_out,
            columns={name: column.dtype.name for name, column in observation.table.items()},
        )

        def store() -> None:
            path = layout.attempt_folder(self.path, attempt) / layout.TABLE
            files.write_table(path, observation.table)
            self._enter([path], event)

        self.queue(store)

    def attached(self, attempt: int) -> None:
        """Take charge of the files that the experiment's actors put in the attempt's folder."""

        def adopt() -> None:
            folder = layout.attempt_folder(self.path, attempt)
            found = [p for p in sorted(folder.glob("*")) if p.is_file() and p.name != layout.TABLE]
            if found := [path for path in found if path.suffix != ".partial"]:
                for path in found:
                    files.sync_file(path)
                self._enter(found, events.Attached(attempt=attempt, files=[p.name for p in found]))

        self.queue(adopt)

    def rebuilt(self, path: Path, write: Callable[[], None], note: str) -> None:
        """Replace a damaged file of an attempt. It is kept, since someone may have edited it."""

        def store() -> None:
            if path.exists() and path.stat().st_size:
                names = (path.with_name(f"{path.name}.damaged-{n}") for n in count(1))
                path.rename(next(name for name in names if not name.exists()))
            write()
            self._enter([path], events.Noted(text=note))

        self.queue(store)

    def concluded(
        self, event: events.Concluded, posterior: Posterior, proposal: Proposal, result: Result
    ) -> None:
        self.store_cycle(event.cycle, posterior, proposal, result, event)
        self.publish(result)

    def store_cycle(
        self,
        cycle: int,
        posterior: Posterior,
        proposal: Proposal,
        result: Result,
        *then: events.Event,
    ) -> None:
        def store() -> None:
            names = layout.ARRAYS, layout.FINDINGS, layout.RESULT
            paths = [layout.cycle_folder(self.path, cycle) / name for name in names]
            groups = {"samples": posterior.samples, "detail": posterior.detail}
            files.write_arrays(paths[0], {**groups, "utility": proposal.utility})
            files.write_text(paths[1], posterior.findings.model_dump_json())
            files.write_text(paths[2], result.model_dump_json())
            self._enter(paths, *then)

        self.queue(store)

    def publish(self, result: Result) -> None:
        def store() -> None:
            # Windows cannot replace a file that is open in an editor; the cycle's copy remains.
            with suppress(PermissionError):
                files.write_text(self.path / layout.RESULT, result.model_dump_json(indent=2) + "\n")

        self.queue(store)

    async def flush(self) -> None:
        await asyncio.shield(asyncio.wrap_future(self._thread.submit(self.run.refresh)))
        if isinstance(self._error, OSError | sqlite3.Error):
            raise self._unwritable(self._error)
        if self._error is not None:
            raise self._error

    async def end(self, ending: events.Ended) -> None:
        """It is tried even after a write has failed. Without it, the run reads as interrupted."""
        with suppress(OSError, sqlite3.Error):
            await asyncio.wrap_future(self._thread.submit(self._journal.append, ending))

    def close(self) -> None:
        self._thread.shutdown()
        self._journal.close()

    def _enter(self, paths: list[Path], *entries: events.Event) -> None:
        """Journal the checksums of synced files in one folder, together with what names them."""
        if paths:
            for folder in (*paths[0].parents[:2], self.path):
                files.sync_folder(folder)
            checksums = {p.relative_to(self.path).as_posix(): files.Checksum.of(p) for p in paths}
            entries = events.Stored(files=checksums), *entries
        self._journal.append(*entries)
        for entry in entries:
            self._on_written(entry)

    def _unwritable(self, error: Exception) -> RunError:
        return RunError(
            f"{self.path} cannot be written: {files.reason(error)}. Put that right, then carry on "
            "with `levitune resume`."
        )

    def queue(self, write: Callable[[], object]) -> None:
        def unless_broken() -> None:
            # After one failure nothing more is written, so the journal never names a missing file.
            if self._error is None:
                try:
                    write()
                except Exception as error:
                    self._error = error

        self._thread.submit(unless_broken)
