"""The changelog's commands take a release of version 0.1.0 to this one, in the middle of a burst."""

import asyncio
import os

import pytest

from moorage_cli.binaries import find_program
from moorage_cli.waiting import wait_until
from tests.cluster.bursts import bursting
from tests.cluster.kubeadm import run
from tests.cluster.release import NAMESPACE, node_files
from tests.deploy.images import CHECKOUT, released_source
from tests.e2e.tools.pages import blocks
from tests.kubelet.isolate import NODE_IP

pytestmark = pytest.mark.timeout(1500)
# The default requests do not fit on a node with two CPUs.
FITTING = {"resources": {"requests": {"cpu": "10m"}}}
VALUES = {
    **dict.fromkeys(("gateway", "filter", "redis", "console", "bootstrapScheduler"), FITTING),
    **dict.fromkeys(("prioritize", "queuePolicy", "watcher", "controller"), FITTING | {"replicas": 1}),
    "image": {"tag": "released", "pullPolicy": "Never"},
    "staticPod": {"enabled": True},
}


async def dns_has_no_gateway():
    """The installer of 0.1.0 resolves the name once, so it must not get an earlier release's address."""
    lookup = "busybox", "nslookup", "-type=a", f"moorage-gateway.{NAMESPACE}.svc.cluster.local", NODE_IP
    process = await asyncio.create_subprocess_exec(*lookup, stdout=asyncio.subprocess.PIPE)
    return b"NXDOMAIN" in (await process.communicate())[0]


async def test_no_limit_is_passed_and_nothing_is_lost(release, site, tmp_path):
    original, old = node_files(), released_source(tmp_path) / "k8s"
    await wait_until(dns_has_no_gateway, "cluster DNS to forget the last release", timeout=120, interval=1)
    await release.upgrade(chart=old, **VALUES)
    await release.rolled_out()
    credentials = (await release.client.get("Secret", "moorage-credentials", NAMESPACE))["data"]
    (commands,) = blocks("../CHANGELOG.md")
    commands = commands.replace("OLD/k8s", str(old)).replace("NEW_TAG", "current")
    programs = os.pathsep.join(
        [*[str((await find_program(each)).parent) for each in ("helm", "kubectl")], os.defpath]
    )
    variables = f"PATH={programs}", f"HOME={tmp_path}", f"KUBECONFIG={release.server.kubeconfig}"

    async with bursting(site):
        await run("env", f"--chdir={CHECKOUT}", *variables, "sh", "-ec", commands)
        await release.rolled_out()

    (gateway, _) = [
        each for each in await release.pods("gateway") if "deletionTimestamp" not in each["metadata"]
    ]
    assert gateway["spec"]["containers"][0]["image"] == "moorage:current"
    assert (await release.client.get("Secret", "moorage-credentials", NAMESPACE))["data"] == credentials
    await site.patch("SpreadPolicy", "web", {"spec": {"rounding": "AcrossWorkloads"}})
    assert (await site.get("SpreadPolicy", "web"))["spec"]["rounding"] == "AcrossWorkloads"

    await release.helm("uninstall", "moorage")
    assert node_files() == original
    assert await site.get("SpreadPolicy", "web")
