"""The chart, installed in the sandbox for its accounts and roles. The services stay processes of ours."""

from moorage_cli.secrets.run import keep_secrets
from tests.e2e.builders import manifest
from tests.unit.deploy.chart import CHART, SCHEDULER_IMAGE, helm, render

NAMESPACE = "moorage-system"
VALUES = SCHEDULER_IMAGE | {
    "secondScheduler": {"enabled": True, "name": "second", "ignorable": False},
    "pods": {"schedulerName": "nobody"},  # Or its pods would take up room on the tests' nodes.
}


async def install_chart(server, client):
    namespace = manifest("v1", "Namespace", NAMESPACE)
    namespace["metadata"]["labels"] = {"pod-security.kubernetes.io/enforce": "restricted"}
    await client.create(namespace)
    await helm(
        "install",
        "moorage",
        CHART,
        f"--namespace={NAMESPACE}",
        "--take-ownership",
        values=VALUES,
        server=server,
    )
    await run_secrets_job(server, client)
    return {service: await token_of(client, service) for service in ("watcher", "controller")}


async def run_secrets_job(server, client, namespace=NAMESPACE, now=None):
    """What the chart's Job does, under its account."""
    kubeconfig = server.directory / "secrets.kubeconfig"
    server.write_kubeconfig(kubeconfig, server.port, await token_of(client, "secrets", namespace))
    await keep_secrets(kubeconfig, namespace, "moorage-secrets", 10, now)


async def installed_chart(client):
    """The chart's objects, with the Secrets that the sandbox has."""
    chart = await render(VALUES, f"--namespace={NAMESPACE}")
    chart.update(
        {("Secret", each["metadata"]["name"]): each for each in await client.list("Secret", NAMESPACE)}
    )
    return chart


async def token_of(client, component, namespace=NAMESPACE):
    path = f"/api/v1/namespaces/{namespace}/serviceaccounts/moorage-{component}/token"
    granted = await client.request("POST", path, json={"spec": {"expirationSeconds": 24 * 3600}})
    return granted["status"]["token"]
