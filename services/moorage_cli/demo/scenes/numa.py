"""A pod that fits the node but neither of its NUMA zones waits, where the kubelet would have failed it."""

from moorage.kube.manifests import read_manifests
from moorage_cli.demo.stage import NAMESPACE, DemoStage
from moorage_cli.sandbox.placements import PENDING
from moorage_cli.sandbox.reports import announce_report, wait_for_reason
from moorage_cli.shipped import EXAMPLES

TITLE = "3 pods that pin 5 CPUs each, and a node with two NUMA zones of 8"

MACHINE = "example.com/machine"


async def play(stage: DemoStage) -> None:
    stage.say("The objects of examples/numa.yaml, with the report that the agent would write", style="dim")
    node, report, deployment = read_manifests(EXAMPLES / "numa.yaml")
    await stage.client.create(node)
    await announce_report(stage.client, report)
    await stage.client.create(deployment, NAMESPACE)
    await stage.expect_pods("solver", MACHINE, {"two-zones": 2, PENDING: 1})
    reason = await wait_for_reason(stage.client, NAMESPACE, "app=solver", "NUMA")
    stage.say(f"6 CPUs are free, but no zone has 5. The scheduler says: {reason}.")
