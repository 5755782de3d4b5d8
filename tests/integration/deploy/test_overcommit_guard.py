"""Helm does not remove the webhook from under overcommitted nodes.

The webhook and the controller run as processes. No kubelet runs, so the test runs the check's Job itself.
"""

import asyncio
import subprocess
from contextlib import AsyncExitStack

import pytest

from moorage.features.topology import keys
from moorage.kube.api import Api
from moorage_cli.sandbox.api_server import run_api_server
from moorage_cli.sandbox.client import connect
from moorage_cli.sandbox.nodes import made_up_node
from moorage_cli.sandbox.run import install_crds
from moorage_cli.sandbox.webhook import run_webhook
from moorage_cli.stack.plan import StackSettings
from moorage_cli.stack.run import run_stack
from moorage_cli.waiting import wait_until
from moorage_webhook import removal
from tests.e2e.builders import manifest, pod
from tests.e2e.commands import MOORAGE
from tests.e2e.site import open_site
from tests.e2e.topology.steps import add_machines, expect_cpus
from tests.integration.deploy.test_chart_release import ended, waiting_hooks
from tests.unit.deploy.chart import CHART, HelmError, helm
from tests.unit.topology.builders import config, flexible, pod_spec

# The release is not called `moorage`, whose webhook would have the name of the sandbox's.
RELEASE, NAMESPACE = "guarded", "moorage-system"
WIRED = {"volcano": {"enabled": True, "namespace": NAMESPACE}}


class Release:
    def __init__(self, server, client):
        self.server, self.client = server, client

    async def helm(self, *arguments, values=None):
        """`ran` gets the first two arguments of each Job, and `output` what the check printed."""
        command = asyncio.create_task(
            helm(*arguments, f"--namespace={NAMESPACE}", values=values, server=self.server)
        )
        self.ran = []

        async def is_over():
            for job in await waiting_hooks(self.client):
                status = {"status": ended(failed=not await self._run(job["spec"]["template"]["spec"]))}
                await self.client.patch("Job", f"{job['metadata']['name']}/status", status, NAMESPACE)
            return command.done()

        await wait_until(is_over, "Helm", timeout=200)
        return await command

    async def upgrade(self, *, webhook):
        await self.helm(
            "upgrade",
            "--install",
            "--take-ownership",
            RELEASE,
            CHART,
            values=WIRED | {"webhook": {"enabled": webhook}},
        )

    async def _run(self, spec):
        arguments = spec["containers"][0]["args"]
        self.ran.append(" ".join(arguments[:2]))
        if arguments[1] != "check":
            return True
        path = f"/api/v1/namespaces/{NAMESPACE}/serviceaccounts/{spec['serviceAccountName']}/token"
        token = (await self.client.request("POST", path, json={}))["status"]["token"]
        self.server.write_kubeconfig(kubeconfig := self.server.directory / "job", self.server.port, token)
        command = [MOORAGE, *arguments, f"--kubeconfig={kubeconfig}", "--timeout=0s"]
        result = await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True)
        self.output = result.stderr
        return result.returncode == 0


@pytest.fixture
async def cluster(tmp_path):
    async with AsyncExitStack() as cleanup:
        start = cleanup.enter_async_context
        server = await start(run_api_server(tmp_path))
        client = await start(connect(server))
        await install_crds(client)
        await client.create(manifest("v1", "Namespace", NAMESPACE))
        await start(run_stack(StackSettings(kubeconfig=server.kubeconfig, log_directory=tmp_path)))
        await start(run_webhook(server, client))
        yield Release(server, client), await start(open_site(client, "guarded"))


async def test_the_webhook_stays_until_every_node_is_back_at_its_real_size(cluster):
    release, site = cluster
    (dense,) = await add_machines(site, cpu=8, pool="dense", a=1)
    (plain,) = await add_machines(site, cpu=8, pool="without-a-ratio", b=1)
    await site.create(config("dense", cpu=2))
    await expect_cpus(site, dense, 16)
    await site.create(
        pod("large", **pod_spec(flexible(cpu=12), nodeName=dense, terminationGracePeriodSeconds=0))
    )
    await release.upgrade(webhook=True)

    with pytest.raises(HelmError, match=f"these nodes are overcommitted: {dense}\\. "):
        await release.upgrade(webhook=False)
    assert release.ran == []

    # A node that has left its pool still needs the webhook while its pods do.
    await site.patch("Node", dense, {"metadata": {"labels": {keys.POOL: None}}})
    await expect_cpus(site, dense, 12)
    with pytest.raises(HelmError, match="check-overcommit"):
        await release.helm("uninstall", RELEASE)
    assert release.ran == ["uninstall check"]
    assert f"overcommitted: {dense} (cpu 12 of 8). " in release.output
    assert await site.client.get("Deployment", f"{RELEASE}-moorage-webhook", NAMESPACE)
    await release.helm("rollback", RELEASE, "1")  # As the docs say, so that Helm takes upgrades again.

    await site.client.delete("Pod", "large", site.namespace)
    await expect_cpus(site, dense, 8)
    assert keys.MANAGED in (await site.get("Node", plain))["metadata"]["labels"]
    await release.helm("upgrade", RELEASE, CHART, "--dry-run=server", values=WIRED)
    await release.helm("uninstall", RELEASE)
    assert release.ran == ["uninstall check", "uninstall volcano"]
    assert await site.client.list("Deployment") == []


async def test_the_check_reads_every_page_of_nodes(api_server, monkeypatch):
    monkeypatch.setattr(removal, "PAGE_SIZE", 1)
    nodes = [made_up_node(f"paged-{number}", {keys.MANAGED: "true"}) for number in range(3)]
    for node, published in zip(nodes, ("2Gi", "1Gi", "3Gi"), strict=True):
        node["metadata"]["annotations"] = {
            keys.ORIGINAL.format("allocatable", "memory"): "1Gi",
            keys.PUBLISHED.format("allocatable", "memory"): published,
        }
    async with connect(api_server) as client, Api(str(api_server.kubeconfig)) as api:
        await client.create_all(nodes)
        found = await removal.overcommitted_nodes(api)
        await client.delete_all("Node", labels=keys.MANAGED)

    assert found == {"paged-0": ["memory 2Gi of 1Gi"], "paged-2": ["memory 3Gi of 1Gi"]}
