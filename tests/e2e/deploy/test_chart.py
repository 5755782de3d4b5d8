"""What the chart has installed in the sandbox, and its gateway as each caller meets it."""

import json
import re

import aiohttp
import pytest
import yaml

from moorage_cli.errors import CommandError
from moorage_cli.installer.gateway import Gateway
from moorage_cli.sandbox.control_loops import run_scheduler_with
from tests.deploy.secured import gateway_of_chart, secret_value, write_secret
from tests.e2e.builders import deployment, group, spread_policy
from tests.e2e.deploy.accounts import NAMESPACE, token_of
from tests.unit.deploy.chart import render


@pytest.fixture(scope="module")
async def chart():
    values = {"volcano": {"enabled": True}, "serviceMonitor": {"enabled": True}}
    return (await render(values, f"--namespace={NAMESPACE}")).with_secrets()


@pytest.fixture(scope="module")
async def ports(sandbox, chart, tmp_path_factory):
    async with gateway_of_chart(chart, sandbox.moorage, tmp_path_factory.mktemp("chart")) as ports:
        yield ports


async def status(method, url, **options):
    async with (
        aiohttp.ClientSession() as session,
        session.request(method, url, ssl=False, **options) as answer,
    ):
        return answer.status


async def test_a_stranger_gets_nothing_from_the_default_gateway(ports):
    assert await status("POST", f"https://127.0.0.1:{ports[8713]}/scheduler/predicates", json={}) == 403
    assert await status("GET", f"https://127.0.0.1:{ports[8713]}/metrics") == 401
    assert await status("POST", f"http://127.0.0.1:{ports[8715]}/predicate", json={}) == 401


async def test_prometheus_volcanos_installer_and_the_console_get_in(chart, ports):
    (endpoint,) = (
        each for each in chart["ServiceMonitor", "moorage"]["spec"]["endpoints"] if "authorization" in each
    )
    headers = {"Authorization": f"Bearer {secret_value(chart, endpoint['authorization']['credentials'])}"}
    assert (
        await status("GET", f"{endpoint['scheme']}://127.0.0.1:{ports[8713]}/metrics", headers=headers) == 200
    )

    def gateway_url(pod):
        words = " ".join(chart.pods()[pod]["containers"][0]["args"])
        scheme, port = re.search(r"(https?)://moorage-gateway\S*:(\d+)", words).groups()
        return f"{scheme}://127.0.0.1:{ports[int(port)]}"

    (variable,) = chart.pods()["moorage-install-volcano"]["containers"][0]["env"]
    secret, url = (
        secret_value(chart, variable["valueFrom"]["secretKeyRef"]),
        gateway_url("moorage-install-volcano"),
    )
    await Gateway(url, volcano_secret=secret).wait_until_ready(30)
    with pytest.raises(CommandError, match=variable["name"]):
        await Gateway(url, volcano_secret="").wait_until_ready(0)

    assert await status("GET", f"{gateway_url('moorage-console')}/readyz") == 200


async def test_every_pod_passes_the_restricted_standard(site):
    deployments, jobs = [await site.client.list(kind, NAMESPACE) for kind in ("Deployment", "Job")]

    async def pods():
        return len(await site.client.list("Pod", NAMESPACE))

    assert deployments
    await site.eventually(pods, sum(each["spec"]["replicas"] for each in deployments) + len(jobs))


async def test_the_second_scheduler_places_pods_through_moorage(sandbox, site, chart, ports, tmp_path):
    server, kubeconfig, file = sandbox.api_server, tmp_path / "kubeconfig", tmp_path / "config.json"
    server.write_kubeconfig(kubeconfig, server.port, await token_of(site.client, "scheduler"))
    text = (await site.client.get("ConfigMap", "moorage-scheduler", NAMESPACE))["data"]["config.yaml"]
    # Outside a pod there is neither cluster DNS nor a mounted token or Secret.
    text = text.replace(f"https://moorage-gateway.{NAMESPACE}.svc:8713", f"https://127.0.0.1:{ports[8713]}")
    text = text.replace(
        "/etc/moorage/tls", str(write_secret(chart["Secret", "moorage-client-tls"], tmp_path / "tls"))
    )
    file.write_text(json.dumps(yaml.safe_load(text) | {"clientConnection": {"kubeconfig": str(kubeconfig)}}))
    flags = {"config": file, "leader-elect": "true", "authentication-kubeconfig": kubeconfig}
    await site.add_nodes(a=1, b=1)
    await site.add_policy(spread_policy(group("a", 7), group("b", 1)))

    async with run_scheduler_with(server, flags, "second"):
        await site.create(deployment(8, schedulerName="second"))
        await site.expect(a=7, b=1)

    assert (await site.client.get("Lease", "moorage-scheduler", NAMESPACE))["spec"]["holderIdentity"]
    assert "forbidden" not in (server.directory / "second.log").read_text()
