"""A PlacementRule caps the power that pods draw in each rack."""

from moorage_cli.demo.stage import NAMESPACE, DemoStage
from moorage_cli.sandbox.placements import PENDING
from moorage_cli.sandbox.reports import wait_for_reason

TITLE = "8 pods of 3,500 W, in two racks that supply 12,000 W each"


async def play(stage: DemoStage) -> None:
    await stage.apply("rack-limit.yaml")
    await stage.expect_pods("trainer", "example.com/rack", {"rack-1": 3, "rack-2": 3, PENDING: 2})
    stage.say(
        f"The scheduler says: {await wait_for_reason(stage.client, NAMESPACE, 'app=trainer', 'limit')}."
    )
