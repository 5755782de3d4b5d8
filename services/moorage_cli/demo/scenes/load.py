"""A burst avoids a busy node, stops at the ceiling, and goes on once the load falls."""

from moorage_cli.demo.stage import NAMESPACE, DemoStage
from moorage_cli.sandbox.placements import PENDING
from moorage_cli.sandbox.reports import wait_for_reason

TITLE = "10 pods that use 2 CPUs each, on a quiet and a busy node of 16 CPUs, under a ceiling of 65%"
HOST = "kubernetes.io/hostname"


async def play(stage: DemoStage) -> None:
    stage.usage.of_nodes["busy"], stage.usage.of_apps["encoder"] = {"cpu": 8}, {"cpu": 2}
    stage.say("Other work uses 8 CPUs of the node busy, and requests none.")
    await stage.apply("load.yaml")
    await stage.expect_pods("encoder", HOST, {"quiet": 5, "busy": 1, PENDING: 4})
    stage.say(
        f"The scheduler says: {await wait_for_reason(stage.client, NAMESPACE, 'app=encoder', 'ceiling')}."
    )

    stage.say("The other work ends, which only the metrics show.")
    del stage.usage.of_nodes["busy"]
    await stage.expect_pods("encoder", HOST, {"quiet": 5, "busy": 5})
