"""Where trials run: in this process, on this computer's cores or on a Dask cluster."""

import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Generator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from multiprocessing.connection import Connection

from levitune.base.errors import InputError, RunError
from levitune.study.jobs import work

Replies = Generator[tuple[int, tuple[str, str]]]
"""The index of each job and its reply, as they finish. Closing it abandons the rest."""

_MOST_WORKERS = 61  # Windows can wait on no more.
_CONNECT_S = 10


def on_this_computer(jobs: Sequence[str], workers: int | None) -> Replies:
    workers = min(workers or os.cpu_count() or 1, len(jobs), _MOST_WORKERS)
    if workers == 1:
        yield from enumerate(map(work, jobs))
        return
    context = multiprocessing.get_context("spawn")
    lifeline, held_end = context.Pipe(duplex=False)
    pool = ProcessPoolExecutor(workers, context, _live_while, (lifeline,))
    try:
        futures = {pool.submit(work, job): index for index, job in enumerate(jobs)}
        for future in as_completed(futures):
            yield futures[future], future.result()
    except BrokenProcessPool:
        raise RunError(
            "a worker process died, perhaps for lack of memory; try fewer --workers"
        ) from None
    finally:
        held_end.close()
        pool.shutdown()
        lifeline.close()


def _live_while(lifeline: Connection) -> None:
    """End this worker, even in mid-trial, when the study closes the line or is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        try:
            lifeline.poll(None)
        finally:
            os._exit(0)

    threading.Thread(target=watch, daemon=True).start()


def on_cluster(jobs: Sequence[str], scheduler: str) -> Replies:
    try:
        import distributed
    except ImportError:
        raise InputError('--scheduler needs: pip install "levitune[dask]"') from None
    # Dask logs tracebacks for a lost connection, which is reported here in one line.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    try:
        distributed.comm.get_address_host_port(scheduler)
        client = distributed.Client(
            scheduler, timeout=_CONNECT_S, set_as_default=False, deserializers=["msgpack"]
        )
    except (ValueError, NotImplementedError) as error:
        raise InputError(f"{scheduler!r} is not a scheduler's address: {error}") from None
    except OSError:
        raise RunError(f"no Dask scheduler answers at {scheduler}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=6 * _CONNECT_S)
        except TimeoutError:
            raise RunError(f"the Dask scheduler at {scheduler} has no workers") from None
        futures = client.map(work, jobs, pure=False)
        index_of = {future.key: index for index, future in enumerate(futures)}
        for future in distributed.as_completed(futures, loop=client.loop):
            if future.status != "finished":
                raise RunError(
                    f"the cluster at {scheduler} lost a campaign: check that it is still up, and "
                    "that the scheduler and every worker have this version of levitune"
                )
            yield index_of[future.key], future.result()
