"""Local volumes under a real vc-scheduler, if VC_SCHEDULER names one."""

import pytest

from moorage_cli.sandbox.provisioner import CAPACITY_DRIVER
from tests.e2e.builders import manifest
from tests.e2e.volcano import conftest as volcano
from tests.e2e.volcano.scheduler import for_volcano
from tests.unit.storage.builders import OPEN_LOCAL, new_claim, new_pod
from tests.volcano import pod_group

vc_scheduler, volcano_kinds = volcano.vc_scheduler, volcano.volcano_kinds
start_volcano = volcano.start_volcano


def csi_node(name):
    """Volcano counts attachments as a resource, which a node has only for the drivers that it lists."""
    drivers = [
        {"name": driver, "nodeID": name, "allocatable": {"count": 100}}
        for driver in (OPEN_LOCAL, CAPACITY_DRIVER)
    ]
    return manifest("storage.k8s.io/v1", "CSINode", name, spec={"drivers": drivers})


@pytest.mark.parametrize("of", ["lvm", "csi"])
async def test_one_cycle_uses_every_node_and_overfills_none(site, storage, start_volcano, of):
    nodes = await site.add_nodes(a=6)
    await storage.give(nodes, 100, of)
    await site.create(pod_group("web", members=1, gpus=None), *map(csi_node, nodes))
    for name in (f"web-{number}" for number in range(8)):
        pod = for_volcano(new_pod(name, f"{name}-data", f"{name}-log"), "web", {"cpu": "100m"})
        await site.create(new_claim(f"{name}-data", 40, of), new_claim(f"{name}-log", 30, of), pod)

    await start_volcano()

    await site.expect(a=6, Pending=2, timeout=60)
    assert await storage.used() == dict.fromkeys(nodes, 70)
