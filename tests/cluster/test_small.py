"""values-small.yaml, at 50 nodes."""

import re
import time
from base64 import b64decode

import aiohttp
import pytest

from moorage.cluster.quantity import amount
from moorage_cli.waiting import wait_until
from tests.cluster.release import NAMESPACE, SMALL
from tests.e2e.builders import deployment, group, spread_policy
from tests.prometheus import PANEL_QUERIES, run_prometheus
from tests.unit.deploy.chart import render

pytestmark = pytest.mark.timeout(900)
MIB = 2**20


async def usage():
    """The kubelet's figures for Moorage's running containers, by pod."""
    async with aiohttp.request("GET", "http://127.0.0.1:10255/stats/summary") as answer:
        pods = (await answer.json())["pods"]
    return {
        pod["podRef"]["name"]: pod["containers"][0]
        for pod in pods
        if pod["podRef"]["name"].startswith("moorage")
        and pod["containers"]
        and "secrets" not in pod["podRef"]["name"]
    }


async def scrape_jobs(release, directory):
    """What the Prometheus Operator makes of the chart's ServiceMonitor."""

    async def file_of(reference):
        secret = await release.client.get("Secret", reference["name"], NAMESPACE)
        (file := directory / f"{reference['name']}-{reference['key']}").write_bytes(
            b64decode(secret["data"][reference["key"]])
        )
        return str(file)

    chart = await render(
        {"serviceMonitor": {"enabled": True}, "gates": {"enabled": True}}, f"--namespace={NAMESPACE}"
    )
    discovery = {
        "role": "endpoints",
        "kubeconfig_file": str(release.server.kubeconfig),
        "namespaces": {"names": [NAMESPACE]},
    }
    for each in chart["ServiceMonitor", "moorage"]["spec"]["endpoints"]:
        port = {
            "action": "keep",
            "sourceLabels": ["__meta_kubernetes_endpoint_port_name"],
            "regex": each["port"],
        }
        rules = [
            {re.sub("Labels", "_labels", key): value for key, value in rule.items()}
            for rule in (port, *each["relabelings"])
        ]
        job = {
            "kubernetes_sd_configs": [discovery],
            "relabel_configs": rules,
            "scheme": each.get("scheme", "http"),
        }
        if "authorization" in each:
            job["authorization"] = {"credentials_file": await file_of(each["authorization"]["credentials"])}
        if tls := each.get("tlsConfig"):
            job["tls_config"] = {
                "server_name": tls["serverName"],
                "ca_file": await file_of(tls["ca"]["secret"]),
            }
        yield job


async def test_it_places_pods_by_the_static_pod_and_by_gates_within_what_it_asks_for(release, site, tmp_path):
    await release.upgrade(SMALL, staticPod={"enabled": True}, gates={"enabled": True})
    await release.rolled_out()
    jobs = [each async for each in scrape_jobs(release, tmp_path)]
    weights = group("a", 7, max=140), group("b", 3, max=60)

    async with run_prometheus(tmp_path, jobs) as prometheus:
        before, started = await usage(), time.monotonic()
        for app, path in (("web", "Scheduling"), ("gated", "Admission")):
            await site.add_policy(spread_policy(*weights, app=app, enforceAt=path))

            async def state(app=app):
                return (await site.get("SpreadPolicy", app))["status"]["conditions"][0]["reason"]

            await site.eventually(state, "Enforcing")
            await site.create(deployment(201, app=app))
            await site.expect(app, a=140, b=60, Pending=1, timeout=120)
        assert (
            sum(
                "moorage.dev/group" in each["metadata"].get("annotations", {})
                for each in site.history.active("gated")
            )
            == 200
        )

        # The gateway, two workers, the watcher, the controller, the console and the webhook.
        await wait_until(
            lambda: prometheus.query("sum(up) == 7 and count(up) == 7"), "every service to be scraped"
        )
        assert sum([bool(await prometheus.query(each)) for each in PANEL_QUERIES]) > len(PANEL_QUERIES) / 2
        assert {each["name"] for each in await prometheus.rules() if each["alerts"]} <= {"MooragePodsWaiting"}

    after, seconds = await usage(), time.monotonic() - started
    pods = [each for each in await release.client.list("Pod") if each["metadata"]["name"] in after]
    asked = {
        each["metadata"]["name"]: each["spec"]["containers"][0]["resources"]["requests"] for each in pods
    }
    memory = {name: each["memory"]["rssBytes"] for name, each in after.items()}
    cores = (
        sum(
            after[name]["cpu"]["usageCoreNanoSeconds"] - each["cpu"]["usageCoreNanoSeconds"]
            for name, each in before.items()
            if name in after
        )
        / 1e9
        / seconds
    )
    print(
        f"{cores:.2f} cores over {seconds:.0f} s. MiB:",
        {name: round(each / MIB) for name, each in memory.items()},
    )
    assert len(asked) == 10
    assert sum(amount("cpu", each["cpu"]) for each in asked.values()) <= 500
    assert sum(amount("memory", each["memory"]) for each in asked.values()) <= 1024 * MIB
    assert not [name for name, each in asked.items() if memory[name] > amount("memory", each["memory"])]
    assert not [each for pod in pods for each in pod["status"]["containerStatuses"] if each["restartCount"]]
