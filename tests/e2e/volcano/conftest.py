"""A real vc-scheduler in the shared sandbox, if VC_SCHEDULER names one."""

import os
import shutil
from contextlib import AsyncExitStack, suppress

import pytest
from ruamel.yaml import YAML

from moorage_cli.ports import free_port
from moorage_cli.processes import Command, running
from moorage_cli.sandbox.client import ApiError
from moorage_cli.volcano_config import volcano_config
from tests.e2e.builders import manifest
from tests.volcano import API

# vc-scheduler waits for these before its first cycle. Moorage reads none of them.
OTHER_KINDS = {
    "Numatopology": "numatopologies.nodeinfo.volcano.sh",
    "HyperNode": "hypernodes.topology.volcano.sh",
    "NodeShard": "nodeshards.shard.volcano.sh",
}


@pytest.fixture(scope="session", autouse=True)
def vc_scheduler():
    named = os.environ.get("VC_SCHEDULER")
    if not named:
        pytest.skip("set VC_SCHEDULER to the path of a vc-scheduler, which conda-forge does not package")
    return shutil.which(named) or pytest.fail(f"VC_SCHEDULER: {named} is not a program")


def empty_crd(kind, name):
    plural, _, group = name.partition(".")
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"name": "v1alpha1", "served": True, "storage": True, "schema": schema}
    spec = {
        "group": group,
        "scope": "Cluster",
        "names": {"kind": kind, "plural": plural},
        "versions": [version],
    }
    return manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", name, spec=spec)


@pytest.fixture
async def start_volcano(vc_scheduler, sandbox, site, tmp_path):
    """Call it once the test's objects exist, so that Volcano meets them all in one cycle."""
    client = sandbox.client
    priority = manifest("scheduling.k8s.io/v1", "PriorityClass", "volcano-urgent", value=1000)
    for each in (*(empty_crd(*item) for item in OTHER_KINDS.items()), priority):
        with suppress(ApiError):  # An earlier test has made it.
            await client.create(each)
    await client.create(manifest(API, "Queue", "research", spec={"weight": 1}))
    await client.patch("Queue", "research/status", {"status": {"state": "Open"}})

    async with AsyncExitStack() as cleanup:

        async def start(configure=volcano_config):
            config = tmp_path / "volcano-scheduler.conf"
            YAML().dump(configure(sandbox.moorage.gateway_url), config)
            flags = {
                "kubeconfig": sandbox.api_server.kubeconfig,
                "scheduler-conf": config,
                "schedule-period": "200ms",
                "leader-elect": "false",
                "listen-address": f"127.0.0.1:{free_port()}",
                "healthz-address": f"127.0.0.1:{free_port()}",
                "cache-dumper": "false",
                "v": 3,
            }
            arguments = [vc_scheduler, *(f"--{name}={value}" for name, value in flags.items())]
            log = sandbox.api_server.directory / f"vc-scheduler-{site.namespace}.log"
            command = Command("vc-scheduler", arguments, {"DEBUG_SOCKET_DIR": str(tmp_path)}, log)
            processes.append(await cleanup.enter_async_context(running(command)))

        processes = []
        yield start
        assert all(process.returncode is None for process in processes), "vc-scheduler crashed"
    await client.delete_all("PodGroup", site.namespace)
    await client.delete_all("QueuePolicy")
    await client.delete("Queue", "research")
