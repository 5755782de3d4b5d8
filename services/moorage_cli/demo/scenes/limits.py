"""Pods wait behind a group's max, say why, and are placed as soon as it is raised."""

from moorage_cli.demo.cluster import CAPACITY
from moorage_cli.demo.stage import NAMESPACE, DemoStage
from moorage_cli.sandbox.placements import PENDING, why_unschedulable
from moorage_cli.waiting import wait_until

TITLE = "12 replicas, with at most 3 on on-demand nodes and 7 on spot nodes"


async def play(stage: DemoStage) -> None:
    await stage.apply("limits.yaml")
    await stage.expect_pods("worker", CAPACITY, {"on-demand": 3, "spot": 7, PENDING: 2})

    async def reason() -> str | None:
        pods = await stage.client.list("Pod", NAMESPACE, labels="app=worker")
        return next(filter(None, map(why_unschedulable, pods)), None)

    message = await wait_until(reason, "the scheduler to say why a pod of worker waits")
    stage.say(f"The scheduler says: {message.partition('. ')[0]}.")

    stage.say("Raising the max of spot to 20 lets the waiting pods in.")
    groups = (await stage.client.get("SpreadPolicy", "worker", NAMESPACE))["spec"]["groups"]
    raised = [group | {"max": 20} if group["name"] == "spot" else group for group in groups]
    await stage.client.patch("SpreadPolicy", "worker", {"spec": {"groups": raised}}, NAMESPACE)
    await stage.expect_pods("worker", CAPACITY, {"on-demand": 3, "spot": 9})
