"""A release's life on a real API server. No kubelet runs, so the test ends each Job."""

import asyncio
import base64
import os
from datetime import UTC, datetime

import pytest
from redis.asyncio import Redis
from redis.exceptions import AuthenticationError

from moorage.service.certificate import Certificate
from moorage_cli.binaries import find_program
from moorage_cli.commands.install import VOLCANO_CONFIGMAP, VOLCANO_KEY, VOLCANO_NAMESPACE
from moorage_cli.installer import volcano
from moorage_cli.installer.gateway import Gateway
from moorage_cli.installer.relay import RelayPod
from moorage_cli.installer.volcano_config_map import Target
from moorage_cli.ports import free_port
from moorage_cli.processes import Command, running
from moorage_cli.sandbox.api_server import run_api_server
from moorage_cli.sandbox.client import connect
from moorage_cli.sandbox.nodes import made_up_node
from moorage_cli.waiting import wait_until
from tests.deploy.images import has_release, released_source
from tests.e2e.builders import group, manifest, pod, spread_policy
from tests.e2e.deploy.accounts import run_secrets_job, token_of
from tests.integration.deploy.test_volcano_install import STOCK
from tests.unit.deploy.chart import CHART, SCHEDULER_IMAGE, WITH_TLS, WITH_VOLCANO, HelmError, helm, render
from tests.unit.deploy.control_plane import IMAGE, UNCHECKED, URL

ROLE = "node-role.kubernetes.io/control-plane"


class Cluster:
    def __init__(self, server, client):
        self.server, self.client = server, client

    async def helm(self, *arguments, values=None, failing=()):
        """Return each Job's action and place, in the order in which they ran."""
        command = asyncio.create_task(
            helm(*arguments, "--namespace=default", values=values, server=self.server)
        )
        self.ran = []

        async def is_over():
            waiting = await waiting_hooks(self.client)
            assert len(waiting) <= 1
            for job in waiting:
                pod = job["spec"]["template"]["spec"]
                place = pod.get("nodeName", "volcano")
                self.ran.append(f"{job['metadata']['name'].split('-')[1]} {place}")
                status = {"status": ended(failed=place in failing)}
                await self.client.patch("Job", f"{job['metadata']['name']}/status", status)
            return command.done()

        await wait_until(is_over, "Helm", timeout=200)
        self.output = await command
        return self.ran

    async def secrets(self):
        found = await self.client.list("Secret", labels="app.kubernetes.io/name=moorage")
        return {each["metadata"]["name"]: each["data"] for each in found}


async def waiting_hooks(client):
    jobs = await client.list("Job", labels="app.kubernetes.io/component!=secrets")
    return [job for job in jobs if not job["status"]]


def ended(*, failed):
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    kinds = ("FailureTarget", "Failed") if failed else ("SuccessCriteriaMet", "Complete")
    status = {"startTime": now, "conditions": [{"type": each, "status": "True"} for each in kinds]}
    return status if failed else status | {"completionTime": now}


@pytest.fixture
async def cluster(tmp_path):
    """A server of its own, since CRDs outlive a release."""
    async with run_api_server(tmp_path) as server, connect(server) as client:
        labels = {"cp-1": {ROLE: ""}, "cp-2": {ROLE: "true"}, "worker": {}}
        await client.create_all(made_up_node(*each) for each in labels.items())
        await client.create(manifest("v1", "Namespace", "volcano-system"))
        yield Cluster(server, client)


async def test_install_upgrade_rewire_and_uninstall(cluster, tmp_path):
    upgrade = "upgrade", "--install", "moorage", CHART
    values = WITH_TLS | {"controlPlaneNodes": [], "serviceMonitor": {"enabled": False}}

    assert await cluster.helm(*upgrade, values=values) == ["install cp-1", "install cp-2"]
    await run_secrets_job(cluster.server, cluster.client, "default")
    secrets = await cluster.secrets()
    check_certificates(secrets, tmp_path)
    assert secrets["moorage-tokens"].keys() == {"volcano-secret", "metrics-token"}
    assert "Policies apply in the namespace default" in cluster.output
    for kind in ("SpreadPolicy", "CustomNodeResource"):
        await cluster.client.wait_for_kind(kind)

    with pytest.raises(HelmError):
        await cluster.helm(*upgrade, values=values, failing=["cp-1"])
    assert cluster.ran == ["install cp-1"]
    await run_secrets_job(cluster.server, cluster.client, "default")
    assert await cluster.secrets() == secrets
    hooks = await cluster.client.get("MutatingWebhookConfiguration", "moorage-overcommit")
    assert hooks["webhooks"][0]["clientConfig"]["caBundle"] == secrets["moorage-webhook-tls"]["ca.crt"]

    ran = await cluster.helm(*upgrade, values=WITH_VOLCANO)
    assert ran == ["uninstall cp-1", "uninstall cp-2", "install volcano"]

    await check_the_role_of_volcanos_installer(cluster, tmp_path)

    # The revision before it has no Volcano, and its hook finds the flags in the newer one's record.
    await cluster.helm(*upgrade, values={"logLevel": "debug"})
    await cluster.helm(*upgrade, values=WITH_VOLCANO)
    assert await cluster.helm("rollback", "moorage") == ["rollback volcano"]
    assert await cluster.helm("rollback", "moorage") == ["install volcano"]

    await cluster.client.create(spread_policy(group("a")))
    assert await cluster.helm("uninstall", "moorage") == ["uninstall volcano"]
    assert await cluster.client.get("SpreadPolicy", "web")
    assert await cluster.client.list("Deployment") == []
    assert await cluster.client.list("CustomNodeResource") == []


async def test_the_bootstrap_scheduler_stays_until_every_static_pod_has_a_relay(cluster):
    values = SCHEDULER_IMAGE | {"staticPod": {"enabled": True}, "controlPlaneNodes": ["cp-1"]}
    mirror = pod("kube-scheduler-cp-1")

    async def placer_after_upgrade(extender, **more):
        annotations = {"metadata": {"annotations": {"moorage.dev/extender": extender}}}
        await cluster.client.patch("Pod", mirror["metadata"]["name"], annotations, "kube-system")
        await cluster.helm("upgrade", "--install", "moorage", CHART, values=values | more)
        return (await cluster.client.get("Deployment", "moorage-redis"))["spec"]["template"]["spec"][
            "schedulerName"
        ]

    await cluster.client.create(mirror, "kube-system")
    direct = f"{URL}/scheduler"
    assert await placer_after_upgrade(direct, bootstrapScheduler={"enabled": True}) == "moorage-bootstrap"
    assert await placer_after_upgrade(direct) == "moorage-bootstrap"
    assert await placer_after_upgrade(f"{RelayPod(IMAGE).url}/scheduler") == "default-scheduler"


@pytest.mark.skipif(not has_release(), reason="this copy of the source lacks the history")
async def test_a_release_of_the_first_version_keeps_its_secrets_and_gets_the_new_crds(cluster, tmp_path):
    old = released_source(tmp_path) / "k8s"
    values = {"webhook": {"enabled": True}, "gateway": {"tls": {"enabled": True}}}
    await cluster.helm("install", "moorage", old, values=values)
    await cluster.client.create(spread_policy(group("a")))
    secrets = await cluster.secrets()

    with pytest.raises(HelmError, match="invalid ownership metadata"):
        await cluster.helm("upgrade", "moorage", CHART, values=values)
    for flags in (["--take-ownership"], []):
        await cluster.helm("upgrade", "moorage", CHART, *flags, values=values)
        hooks = await cluster.client.get("MutatingWebhookConfiguration", "moorage-overcommit")
        assert hooks["webhooks"][0]["clientConfig"]["caBundle"] == secrets["moorage-webhook-tls"]["ca.crt"]
        await run_secrets_job(cluster.server, cluster.client, "default")
        assert (await cluster.secrets()).items() > secrets.items()

    # A rollback deletes the owner, and the garbage collector would take what that owns.
    found = await cluster.client.list("Secret", labels="app.kubernetes.io/name=moorage")
    assert [each["metadata"]["name"] for each in found if "ownerReferences" in each["metadata"]] == [
        "moorage-tokens"
    ]
    changed = await cluster.client.patch("SpreadPolicy", "web", {"spec": {"rounding": "AcrossWorkloads"}})
    assert changed["spec"]["rounding"] == "AcrossWorkloads"


async def check_the_role_of_volcanos_installer(cluster, directory):
    target = Target(directory / "installer", VOLCANO_NAMESPACE, VOLCANO_CONFIGMAP, VOLCANO_KEY)
    token = await token_of(cluster.client, "installer", "default")
    cluster.server.write_kubeconfig(target.kubeconfig, cluster.server.port, token)
    config_map = manifest("v1", "ConfigMap", target.name, data={VOLCANO_KEY: STOCK})
    config_map["metadata"]["namespace"] = VOLCANO_NAMESPACE
    await cluster.client.create(config_map)

    async def text():
        return (await cluster.client.get("ConfigMap", target.name, VOLCANO_NAMESPACE))["data"][VOLCANO_KEY]

    await volcano.install(target, Gateway(URL), UNCHECKED, volcano.Choices(ignorable=True))
    assert URL in await text()
    await volcano.uninstall(target, UNCHECKED)
    assert await text() == STOCK


def check_certificates(secrets, directory):
    def files(name):
        for key, value in secrets[f"moorage-{name}-tls"].items():
            (directory / f"{name}-{key}").write_bytes(base64.b64decode(value))
        return [directory / f"{name}-{key}" for key in ("ca.crt", "tls.crt", "tls.key")]

    authority, *pair = files("gateway")
    Certificate(*pair, authority)
    Gateway("https://gateway", *files("client"))
    assert secrets["moorage-gateway-tls"]["ca.crt"] == secrets["moorage-client-tls"]["ca.crt"]


async def test_the_bundled_redis_wants_its_password(tmp_path):
    (container,) = (await render()).pods()["moorage-redis"]["containers"]
    port, password = free_port(), 'a "b" $c `d` \\'
    programs = (await find_program("redis-server", "8")).parent
    environment = {"PATH": f"{programs}:{os.defpath}", "REDISCLI_AUTH": password}
    arguments = [*container["command"], "--bind", "127.0.0.1", "--port", str(port), "--dir", tmp_path]
    probe = Command(
        "probe", [*container["readinessProbe"]["exec"]["command"]], environment, tmp_path / "probe"
    )
    probe.arguments[1:1] = "-p", str(port)

    async def is_ready():
        async with running(probe) as process:
            return await process.wait() == 0

    async with running(Command("redis", arguments, environment, tmp_path / "log")):
        await wait_until(is_ready, "the readiness probe to pass")
        async with Redis(host="127.0.0.1", port=port, password=password) as redis:
            assert await redis.config_get("maxmemory") == {"maxmemory": str(768 << 20)}
        async with Redis.from_url(f"redis://127.0.0.1:{port}") as redis:
            with pytest.raises(AuthenticationError):
                await redis.ping()
