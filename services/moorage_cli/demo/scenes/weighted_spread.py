"""A burst lands at the ratio, and a scale-down keeps it."""

from functools import partial

from moorage_cli.demo.cluster import ZONE
from moorage_cli.demo.stage import NAMESPACE, DemoStage
from moorage_cli.sandbox.placements import have_deletion_costs
from moorage_cli.waiting import wait_until

TITLE = "200 replicas at once, over three zones weighted 5:3:2"


async def play(stage: DemoStage) -> None:
    await stage.apply("weighted-spread.yaml")
    await stage.expect_pods("web", ZONE, {"zone-a": 100, "zone-b": 60, "zone-c": 40})

    are_ranked = partial(have_deletion_costs, stage.client, NAMESPACE, labels="app=web")
    await wait_until(are_ranked, "deletion costs on the pods of web", interval=0.25)
    stage.say("Scaling down to 50 keeps the ratio.")
    await stage.client.patch("Deployment", "web", {"spec": {"replicas": 50}}, NAMESPACE)
    await stage.expect_pods("web", ZONE, {"zone-a": 25, "zone-b": 15, "zone-c": 10})
