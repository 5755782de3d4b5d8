"""The chart for gates alone on a real API server, with its services run as processes under its accounts."""

import asyncio
import json
import os
import signal
import subprocess

import pytest

from moorage.cluster.pod import GATE
from moorage.kube.api import ApiError
from moorage_cli.ports import LOOPBACK, free_port
from moorage_cli.processes import Command, running
from moorage_cli.sandbox.api_server import run_api_server
from moorage_cli.sandbox.client import connect
from moorage_cli.sandbox.run import install_crds
from moorage_cli.stack.plan import StackSettings
from moorage_cli.stack.run import run_stack
from moorage_cli.waiting import wait_until
from tests.e2e.builders import group, manifest, pod
from tests.e2e.commands import MOORAGE
from tests.e2e.deploy.accounts import NAMESPACE, run_secrets_job, token_of
from tests.e2e.gates.steps import gates_of, policy
from tests.integration.deploy.test_chart_release import ended, waiting_hooks
from tests.unit.deploy.chart import CHART, helm

KIND = "MutatingWebhookConfiguration"


@pytest.fixture
async def cluster(tmp_path):
    async with run_api_server(tmp_path) as server, connect(server) as client:
        yield server, client


async def test_install_upgrade_and_uninstall_leave_no_gate_and_no_webhook(cluster, tmp_path):
    server, client = cluster
    await client.create(manifest("v1", "Namespace", NAMESPACE))
    install = (
        "upgrade",
        "--install",
        "moorage",
        CHART,
        f"--namespace={NAMESPACE}",
        f"--values={CHART}/values-managed.yaml",
    )
    await helm(*install, server=server)
    await run_secrets_job(server, client)
    deployments = {each["metadata"]["name"]: each for each in await client.list("Deployment", NAMESPACE)}
    assert deployments.keys() == {
        f"moorage-{name}" for name in ("console", "controller", "queue-policy", "redis", "watcher", "webhook")
    }
    flag = deployments["moorage-controller"]["spec"]["template"]["spec"]["containers"][0]["args"][-1]
    kubeconfig = tmp_path / "controller.kubeconfig"
    server.write_kubeconfig(kubeconfig, server.port, await token_of(client, "controller"))

    async def entries():
        hooks = (await client.get(KIND, "moorage-placement"))["webhooks"]
        return sorted(each["name"].partition(".")[0].partition("-")[0] for each in hooks)

    async def has_the_policys_entry():
        return await entries() == ["limits", "probe", "template"]

    await client.create(
        pod("waiting", schedulingGates=[{"name": GATE}, {"name": "kueue.x-k8s.io/admission"}])
    )
    flags = {"controller": [f"--kubeconfig={kubeconfig}", flag]}
    async with run_stack(
        StackSettings(kubeconfig=server.kubeconfig, log_directory=tmp_path, extra_flags=flags)
    ):
        await client.create(policy(group("a", max=1)))
        await wait_until(has_the_policys_entry, "the controller to register the policy")
    await helm(*install, server=server)
    assert await has_the_policys_entry()
    assert "forbidden" not in (tmp_path / "controller.log").read_text()
    with pytest.raises(ApiError, match="failed calling webhook"):
        await client.create(pod("refused"))

    uninstalling = asyncio.create_task(
        helm("uninstall", "moorage", f"--namespace={NAMESPACE}", server=server)
    )
    (job,) = await wait_until(lambda: waiting_hooks(client), "Helm to start its hook")
    spec = job["spec"]["template"]["spec"]
    assert spec["serviceAccountName"] == "moorage-controller"
    command = [MOORAGE, *spec["containers"][0]["args"], f"--kubeconfig={kubeconfig}"]
    await asyncio.to_thread(subprocess.run, command, check=True)
    await client.patch("Job", f"{job['metadata']['name']}/status", {"status": ended(failed=False)}, NAMESPACE)
    await uninstalling

    assert await client.list(KIND) == []
    assert gates_of(await client.get("Pod", "waiting")) == ["kueue.x-k8s.io/admission"]
    assert not gates_of(await client.create(pod("later")))


async def test_up_is_ready_once_pods_are_gated_and_unregisters_on_exit(cluster, tmp_path):
    server, client = cluster
    await install_crds(client)
    await client.create(policy(group("a", max=0)))
    url, log = f"http://{LOOPBACK}:{free_port()}", tmp_path / "up.log"
    up = [
        MOORAGE,
        "up",
        "--register-webhook",
        f"--kubeconfig={server.kubeconfig}",
        f"--port={url.rpartition(':')[2]}",
    ]

    async def is_ready():
        return "Moorage is ready" in log.read_text()

    async def gates_check():
        doctor = [MOORAGE, "doctor", f"--kubeconfig={server.kubeconfig}", f"--url={url}", "-o", "json"]
        found = await asyncio.to_thread(subprocess.run, doctor, capture_output=True)
        return [each["level"] for each in json.loads(found.stdout)["findings"] if each["check"] == "gates"]

    async with running(Command("up", [*up, f"--console-port={free_port()}"], os.environ, log)) as process:
        await wait_until(is_ready, "`moorage up` to be ready", timeout=120)
        assert gates_of(await client.create(pod("first"))) == [GATE]
        assert await gates_check() == ["ok"]
        process.send_signal(signal.SIGINT)
        await process.wait()

    assert await client.list(KIND) == []
    assert "moorage release" in log.read_text()
    assert await gates_check() == ["error"]
