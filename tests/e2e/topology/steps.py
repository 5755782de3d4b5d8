"""What these tests do in a site."""

from functools import partial

from moorage.features.topology import keys
from moorage_cli.waiting import wait_until
from tests.e2e.builders import deployment
from tests.unit.topology.builders import pod_spec


def replicas(count, *containers, app="web"):
    return deployment(count, app=app, **pod_spec(*containers))


async def add_machines(site, *, cpu, pool=None, **counts):
    names = await site.add_nodes(**counts)
    for name in names:
        await site.patch("Node", f"{name}/status", kubelet_status(cpu))
        if pool:
            await site.patch("Node", name, {"metadata": {"labels": {keys.POOL: pool}}})
    return names


def kubelet_status(cpu):
    return {"status": {"capacity": {"cpu": str(cpu)}, "allocatable": {"cpu": str(cpu)}}}


async def shown_cpus(site, node):
    return (await site.get("Node", node))["status"]["allocatable"]["cpu"]


async def expect_cpus(site, node, expected):
    await site.eventually(partial(shown_cpus, site, node), str(expected))


async def warning_about(site, name):
    async def find():
        events = await site.client.list("Event", "default")
        return next((each["message"] for each in events if each["involvedObject"].get("name") == name), None)

    return await wait_until(find, f"an Event about {name}", timeout=30)
