"""The wiring and the certificates look after themselves."""

from base64 import b64decode
from datetime import UTC, datetime, timedelta

import pytest

from moorage_cli.commands.install import VOLCANO_CONFIGMAP, VOLCANO_KEY
from moorage_cli.installer.health import read_health, wait_until_healthy
from moorage_cli.secrets.run import keep_secrets
from moorage_cli.waiting import wait_until
from tests.cluster.bursts import bursting
from tests.cluster.kubeadm import DIRECTORY, kubeadm
from tests.cluster.release import NAMESPACE, SCHEDULER_HEALTH, SMALL, node_files
from tests.e2e.builders import GROUP, deployment, group, manifest, spread_policy
from tests.integration.deploy.test_volcano_install import STOCK

pytestmark = pytest.mark.timeout(1200)
WIRED = {"staticPod": {"enabled": True}}


async def test_it_comes_back_after_kubeadm_upgrade_and_goes_after_a_rollback_and_an_uninstall(release, site):
    original = node_files()
    await release.upgrade(SMALL)
    await release.upgrade(SMALL, **WIRED)
    await wait_until(lambda: release.pods("watchdog", "kube-system"), "the watchdog", interval=1)

    async with bursting(site):
        process = await read_health(SCHEDULER_HEALTH)
        await kubeadm(
            "upgrade", "node", "phase", "control-plane", "--certificate-renewal=false", "--etcd-upgrade=false"
        )
        assert not await wait_until_healthy(SCHEDULER_HEALTH, 120, replacing=process)
        assert "moorage.dev/rewired-at" in (DIRECTORY / "manifests/kube-scheduler.yaml").read_text()

    await release.helm("rollback", "moorage", "1")
    await release.helm("uninstall", "moorage")

    async def files():
        return node_files()

    await site.eventually(files, original, timeout=120)
    await site.create(deployment(1, app="later", nodeSelector={GROUP: "a"}))
    await site.expect("later", a=1)
    assert await site.get("SpreadPolicy", "web")


async def test_volcanos_entries_come_back_and_go_with_a_rollback(release, site):
    await site.create(manifest("v1", "ConfigMap", VOLCANO_CONFIGMAP, data={VOLCANO_KEY: STOCK}))

    async def text():
        return (await site.get("ConfigMap", VOLCANO_CONFIGMAP))["data"][VOLCANO_KEY]

    async def is_wired():
        return "extender.urlPrefix" in await text()

    await release.upgrade(SMALL)
    await release.upgrade(SMALL, volcano={"enabled": True, "namespace": site.namespace})
    assert await is_wired()

    await site.patch("ConfigMap", VOLCANO_CONFIGMAP, {"data": {VOLCANO_KEY: STOCK}})
    await site.eventually(is_wired, True, timeout=60)

    await release.helm("rollback", "moorage", "1")
    assert await text() == STOCK


async def test_every_certificate_is_replaced_while_pods_are_placed(release, site):
    values = WIRED | {
        "secondScheduler": {"enabled": True},
        "gates": {"enabled": True},
        "redis": {"tls": {"enabled": True}},
    }

    async def secret(name="moorage-client-tls"):
        found = await release.client.get("Secret", name, NAMESPACE)
        return {key: b64decode(value) for key, value in found["data"].items()}

    async def has_reached_the_relay():
        files = (DIRECTORY / "moorage/watchdog" / name for name in ("ca.crt", "tls.crt"))
        return all([file.read_bytes() == (await secret())[file.name] for file in files])

    async def is_staged():
        return all(
            ["next.crt" in await secret(f"moorage-{name}-tls") for name in ("client", "redis", "webhook")]
        )

    async def has_reached_the_pods():
        wanted = {(await secret(f"moorage-{name}-tls"))["ca.crt"] for name in ("client", "redis", "webhook")}
        mounted = DIRECTORY.parent.parent.glob("var/lib/kubelet/pods/*/volumes/kubernetes.io~secret/*/ca.crt")
        return {file.read_bytes() for file in mounted} <= wanted

    await release.upgrade(SMALL, **values)
    first = await secret()
    async with bursting(site):
        await release.upgrade(SMALL, **values, certificates={"days": 30})
        for condition in (is_staged, has_reached_the_relay, has_reached_the_pods):
            await wait_until(condition, condition.__name__, timeout=180, interval=1)
        await keep_secrets(
            release.server.kubeconfig, NAMESPACE, "moorage-secrets", 0, datetime.now(UTC) + timedelta(days=8)
        )
        assert (await secret())["tls.crt"] != first["tls.crt"]
        await wait_until(has_reached_the_relay, "the relay", timeout=180, interval=1)
        await release.rolled_out()

    for app, path, scheduler in (
        ("second", "Scheduling", "moorage"),
        ("gated", "Admission", "default-scheduler"),
    ):
        await site.add_policy(spread_policy(group("a", max=3), group("b", max=1), app=app, enforceAt=path))

        async def state(app=app):
            return (await site.get("SpreadPolicy", app))["status"]["conditions"][0]["reason"]

        await site.eventually(state, "Enforcing")
        await site.create(deployment(5, app=app, schedulerName=scheduler))
        await site.expect(app, a=3, b=1, Pending=1)


async def test_it_can_be_installed_again_right_after_an_uninstall(release, site):
    """Cluster DNS then still gives the address of the first release's gateway."""
    await release.upgrade(SMALL, **WIRED)
    await release.helm("uninstall", "moorage")
    await release.upgrade(SMALL, **WIRED)

    await site.add_policy(spread_policy(group("a", max=1), group("b", max=1)))
    await site.create(deployment(3))
    await site.rejected_pods(1)
    await site.expect(a=1, b=1, Pending=1)
