"""What the chart has installed in the sandbox."""

import json

import yaml

from moorage_cli.sandbox.control_loops import run_scheduler_with
from tests.e2e.builders import deployment, group, spread_policy
from tests.e2e.deploy.accounts import NAMESPACE, token_of


async def test_every_pod_passes_the_restricted_standard(site):
    deployments = await site.client.list("Deployment", NAMESPACE)

    async def pods():
        return len(await site.client.list("Pod", NAMESPACE))

    assert deployments
    await site.eventually(pods, sum(each["spec"]["replicas"] for each in deployments))


async def test_the_second_scheduler_places_pods_through_moorage(sandbox, site, tmp_path):
    server, kubeconfig, file = sandbox.api_server, tmp_path / "kubeconfig", tmp_path / "config.json"
    server.write_kubeconfig(kubeconfig, server.port, await token_of(site.client, "scheduler"))
    text = (await site.client.get("ConfigMap", "moorage-scheduler", NAMESPACE))["data"]["config.yaml"]
    # Outside a pod there is neither cluster DNS nor a mounted token.
    text = text.replace(f"http://moorage-gateway.{NAMESPACE}.svc:8713", sandbox.moorage.gateway_url)
    file.write_text(json.dumps(yaml.safe_load(text) | {"clientConnection": {"kubeconfig": str(kubeconfig)}}))
    flags = {"config": file, "leader-elect": "true", "authentication-kubeconfig": kubeconfig}
    await site.add_nodes(a=1, b=1)
    await site.add_policy(spread_policy(group("a", 7), group("b", 1)))

    async with run_scheduler_with(server, flags, "second"):
        await site.create(deployment(8, schedulerName="second"))
        await site.expect(a=7, b=1)

    assert (await site.client.get("Lease", "moorage-scheduler", NAMESPACE))["spec"]["holderIdentity"]
    assert "forbidden" not in (server.directory / "second.log").read_text()
