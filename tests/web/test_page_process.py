"""The page's process lives exactly as long as the command that started it."""

import socket
import urllib.request
from urllib.parse import urlsplit

import psutil
import pytest
from tests.web.browser import descendant, serving
from tests.web.runs import begun_run

from levitune.base.errors import InputError
from levitune.web.launch import live_page

HOLDER = """
import sys, pathlib
from levitune.web.launch import live_page
with live_page(pathlib.Path(sys.argv[1])) as address:
    print(address, file=sys.stderr, flush=True)
    input()
"""


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_page_that_nobody_opens_loads_no_numerical_library_and_ends_with_the_block(tmp_path):
    with live_page(tmp_path / "not yet"):
        server = descendant(psutil.Process(), "levitune.web.serve")
        assert not [region for region in server.memory_maps() if "numpy" in region.path]
    assert gone(server)


def test_each_page_has_its_own_token(tmp_path):
    with live_page(tmp_path) as one, live_page(tmp_path) as other:
        assert urlsplit(one).path != urlsplit(other).path
        assert len(urlsplit(one).path) > 20


def test_a_port_in_use_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(InputError, match=f"port {port}.*--port"), live_page(tmp_path, port):
            pass


def test_an_open_page_dies_with_a_command_that_is_killed(tmp_path):
    with serving("-c", HOLDER, begun_run(tmp_path / "run")) as (command, address):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(address) as response:
            assert "frame-ancestors 'none'" in response.headers["Content-Security-Policy"]
        server = descendant(command, "levitune.web.serve")
        command.kill()
        for _ in range(600):
            if gone(server):
                return
            psutil.wait_procs([server], timeout=0.1)
        server.kill()
        pytest.fail("the page outlived its command")
