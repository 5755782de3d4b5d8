"""Pods are pinned to a group that has no nodes, so an autoscaler sees them and grows it from zero."""

from moorage_cli.demo.cluster import CAPACITY
from moorage_cli.demo.stage import DemoStage
from moorage_cli.sandbox.autoscaler import run_autoscaler
from moorage_cli.sandbox.nodes import made_up_node
from moorage_cli.sandbox.placements import PENDING

TITLE = "20 replicas at 3:7 through a scheduling gate, where the second group has no nodes yet"


async def play(stage: DemoStage) -> None:
    await stage.apply("gates.yaml")
    await stage.expect_pods("api", CAPACITY, {"on-demand": 6, PENDING: 14})

    stage.say("The waiting pods have node affinity for their group, so a node autoscaler knows what to add.")
    template = made_up_node("template", {CAPACITY: "preemptible"})
    template["spec"] = {"taints": [{"key": "preemptible", "effect": "NoSchedule"}]}
    async with run_autoscaler(stage.client, {"preemptible": template}):
        await stage.expect_pods("api", CAPACITY, {"on-demand": 6, "preemptible": 14})
