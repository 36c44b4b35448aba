"""The page's process. Until a browser connects it has imported next to nothing, and only waits."""

import os
import secrets
import select
import signal
import socket
import sys
import threading
import time
from concurrent.futures import Future
from pathlib import Path

from levitune.web.launch import LINGER_S

_LAST_WORD_S = 1.0


def main(directory: Path, port: int) -> None:
    # Ctrl-C is meant for the run, and the page stays to say how that ended.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError) as error:
        print(error, flush=True)
        return
    visited, over = threading.Event(), Future[None]()
    threading.Thread(target=_follow_parent, args=(_take_stdin(), visited, over)).start()
    token, since = secrets.token_urlsafe(18), time.time()
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/{token}/", flush=True)
    try:
        select.select([listener], [], [])
        visited.set()

        from levitune.protocol.sockets import run_loop
        from levitune.web.server import serve

        run_loop(serve(directory, listener, token, since, over))
    finally:
        os._exit(0)


def _take_stdin() -> int:
    """On Windows, loading numpy hangs while another thread reads the standard input itself."""
    pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    return pipe


def _follow_parent(pipe: int, visited: threading.Event, over: Future[None]) -> None:
    """A parent that ends in good order sends a byte first, and waits."""
    orderly = os.read(pipe, 1)
    if visited.is_set():
        over.set_result(None)
        time.sleep(LINGER_S if orderly else _LAST_WORD_S)
    os._exit(0)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
