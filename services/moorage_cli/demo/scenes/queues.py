"""Two Jobs that do not fit under a user's limit together run one after the other, each of them whole."""

from moorage_cli.demo.cluster import CAPACITY
from moorage_cli.demo.stage import NAMESPACE, DemoStage
from moorage_cli.sandbox.nodes import made_up_node
from moorage_cli.sandbox.placements import PENDING
from moorage_cli.waiting import wait_until

TITLE = "Two Jobs of 6 GPUs, of a user who may have 8"
JOBS = {"fit-1", "fit-2"}
NODE = "gpus-for-jobs"


async def play(stage: DemoStage) -> None:
    await stage.client.create(made_up_node(NODE, {CAPACITY: "gpu"}, {"nvidia.com/gpu": "16"}))
    await stage.apply("queues.yaml")

    async def started() -> list[str]:
        pods = await stage.client.list("Pod", NAMESPACE, labels="queue=gpus")
        return [pod["metadata"]["labels"]["app"] for pod in pods if "nodeName" in pod["spec"]]

    # A job joins the line with its first pod, and the Job controller works on both at once.
    first, *_ = await wait_until(started, "one of the Jobs to start")
    (second,) = JOBS - {first}
    await stage.expect_pods(first, CAPACITY, {"gpu": 6})
    await stage.expect_pods(second, CAPACITY, {PENDING: 6})

    async def reason() -> str | None:
        events = await stage.client.list("Event", NAMESPACE)
        return next((each["message"] for each in events if each["reason"] == "HeldByQueuePolicy"), None)

    stage.say(f"The second Job's Event says: {await wait_until(reason, 'the Event of the held Job')}.")
    stage.say("The first Job's pods succeed, and the second starts.")

    async def running() -> list[str]:
        pods = await stage.client.list("Pod", NAMESPACE, labels=f"app={first}")
        names = [pod["metadata"]["name"] for pod in pods if pod["status"]["phase"] == "Running"]
        return names if len(names) == len(pods) else []

    for name in await wait_until(running, "the first Job's pods to run"):
        await stage.client.patch("Pod", f"{name}/status", {"status": {"phase": "Succeeded"}}, NAMESPACE)
    await stage.expect_pods(second, CAPACITY, {"gpu": 6})
