"""Two network namespaces joined by one link, which the test makes and may cut."""

import os
import shutil
import subprocess
from contextlib import ExitStack, contextmanager

import pytest

LAB_HOST = "10.77.0.1"
LAB_ADDRESS = f"{LAB_HOST}:7000"


def ip(*arguments):
    subprocess.run(["ip", *arguments], check=True, capture_output=True)


class Link:
    def __init__(self):
        self.lab, self.worker = (f"levitune-{side}-{os.getpid()}" for side in ("lab", "worker"))

    def inside(self, namespace):
        return ["ip", "netns", "exec", namespace]

    def start_worker(self, lab, *options):
        """Enrol it as docs/remote.md says, with keys of its own, and let it dial in."""
        there = {"env": {"LEVITUNE_KEYS": str(lab.folder / "worker-keys")}}

        def keys(*arguments, **where):
            assert lab.levitune("keys", *arguments, name="keys", **where).wait() == 0
            return lab.said("keys", "out").strip()

        keys("enrol", "worker", keys("show", **there))
        dial = ["worker", LAB_ADDRESS, "--lab-key", keys("show"), *options]
        lab.levitune(*dial, name="worker", prefix=self.inside(self.worker), **there)

    def set(self, state):
        ip("-n", self.worker, "link", "set", "wire", state)


@contextmanager
def linked_namespaces():
    if not shutil.which("ip") or os.geteuid() != 0:
        pytest.skip("network namespaces need root and iproute2")
    link = Link()
    with ExitStack() as stack:
        try:
            for namespace in (link.lab, link.worker):
                ip("netns", "add", namespace)
                stack.callback(ip, "netns", "delete", namespace)
            ends = ["wire", "netns", link.lab, "type", "veth", "peer", "wire", "netns", link.worker]
            ip("link", "add", *ends)
        except subprocess.CalledProcessError as error:
            pytest.skip(f"this machine does not allow network namespaces: {error.stderr.decode()}")
        for namespace, address in ((link.lab, LAB_HOST), (link.worker, "10.77.0.2")):
            ip("-n", namespace, "address", "add", f"{address}/30", "dev", "wire")
            for device in ("lo", "wire"):
                ip("-n", namespace, "link", "set", device, "up")
        yield link
