"""Pods go only where all their local volumes fit together, and new space is used at once."""

import asyncio

from moorage_cli.demo.cluster import NODES
from moorage_cli.demo.stage import NAMESPACE, DemoStage
from moorage_cli.sandbox.placements import PENDING, why_unschedulable
from moorage_cli.sandbox.storage import HOSTNAME, report_volume_groups
from moorage_cli.waiting import wait_until

TITLE = "6 pods with local volumes of 30Gi and 40Gi, onto 4 nodes with 100Gi each"

STORAGE_NODES = [node["metadata"]["name"] for node in NODES[:4]]


async def play(stage: DemoStage) -> None:
    client = stage.client
    await asyncio.gather(
        *(report_volume_groups(client, node, {"pool": 100 * 2**30}) for node in STORAGE_NODES)
    )
    await stage.apply("local-storage.yaml")
    one_each = dict.fromkeys(STORAGE_NODES, 1)
    await stage.expect_pods("db", HOSTNAME, one_each | {PENDING: 2})

    async def reason() -> str | None:
        messages = map(why_unschedulable, await client.list("Pod", NAMESPACE, labels="app=db"))
        return next((message for message in messages if message and "free space" in message), None)

    message = await wait_until(reason, "the scheduler to say why a pod of db waits")
    stage.say(f"The scheduler says: {message.partition('. ')[0]}.")

    stage.say("A fifth node reports a volume group of 150Gi, which holds both waiting pods.")
    large = NODES[4]["metadata"]["name"]
    await report_volume_groups(client, large, {"pool": 150 * 2**30})
    await stage.expect_pods("db", HOSTNAME, one_each | {large: 2})
