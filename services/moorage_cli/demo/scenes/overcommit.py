"""A ratio grows while a node's pods are idle, and falls without stranding them once they are busy."""

from moorage.features.topology.keys import POOL, REALTIME_RATIO
from moorage_cli.demo.stage import NAMESPACE, DemoStage
from moorage_cli.sandbox.placements import PENDING
from moorage_cli.waiting import wait_until

TITLE = "18 pods of 1 CPU, and a node with 8 CPUs at a measured overcommit ratio of up to 2"


async def play(stage: DemoStage) -> None:
    async def expect_node(ratio: str, cpus: str, remark: str) -> None:
        async def shows() -> bool:
            node = await stage.client.get("Node", "dense-1")
            measured = node["metadata"]["annotations"].get(REALTIME_RATIO.format("cpu"))
            return (measured, node["status"]["allocatable"]["cpu"]) == (ratio, cpus)

        await wait_until(shows, f"dense-1 to show {cpus} CPUs at a ratio of {ratio}")
        stage.say(f"The measured ratio is {ratio}, and the node shows {cpus} CPUs{remark}.")

    stage.usage.of_apps["idle"] = {"cpu": "100m"}
    stage.say("Each pod uses a tenth of its request.")
    await stage.apply("overcommit.yaml")
    await stage.expect_pods("idle", POOL, {"dense": 16, PENDING: 2})
    await expect_node("2.00", "16", ", through the webhook")

    stage.say("Scaling down to 12, which then use half of their requests.")
    await stage.client.patch("Deployment", "idle", {"spec": {"replicas": 12}}, NAMESPACE)
    stage.usage.of_apps["idle"] = {"cpu": "500m"}
    await stage.expect_pods("idle", POOL, {"dense": 12})
    await expect_node("1.20", "12", ": never less than its pods request")
