"""The objects of nodes-grouping work unchanged."""

from moorage_cli.demo.cluster import ZONE
from moorage_cli.demo.stage import DemoStage

TITLE = "30 replicas under a PropagationPolicy of nodes-grouping, weighted 2:1"


async def play(stage: DemoStage) -> None:
    await stage.apply("node-groups.yaml")
    await stage.expect_pods("edge", ZONE, {"zone-a": 20, "zone-b": 10})
