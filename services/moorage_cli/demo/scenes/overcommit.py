"""A ratio doubles a node, and lowering it stops new pods without stranding those that run."""

from moorage.features.topology.keys import POOL
from moorage_cli.demo.stage import NAMESPACE, DemoStage
from moorage_cli.sandbox.placements import PENDING
from moorage_cli.waiting import wait_until

TITLE = "18 pods of 1 CPU, and a node with 8 CPUs at an overcommit ratio of 2"


async def play(stage: DemoStage) -> None:
    async def expect_cpus(expected: str, remark: str) -> None:
        async def shows() -> bool:
            return bool(
                (await stage.client.get("Node", "dense-1"))["status"]["allocatable"]["cpu"] == expected
            )

        await wait_until(shows, f"dense-1 to show {expected} CPUs")
        stage.say(f"The node shows {expected} CPUs{remark}.")

    await stage.apply("overcommit.yaml")
    await stage.expect_pods("idle", POOL, {"dense": 16, PENDING: 2})
    await expect_cpus("16", ", through the webhook")

    stage.say("Lowering the ratio to 1, and scaling down to 12.")
    await stage.client.patch(
        "NodeOvercommitConfig", "dense", {"spec": {"resourceOvercommitRatio": {"cpu": "1"}}}
    )
    await stage.client.patch("Deployment", "idle", {"spec": {"replicas": 12}}, NAMESPACE)
    await stage.expect_pods("idle", POOL, {"dense": 12})
    await expect_cpus("12", ": never less than its pods request")
