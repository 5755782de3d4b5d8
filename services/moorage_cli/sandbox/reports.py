"""Topology reports for made-up nodes, which have no agent."""

import asyncio
import re

from moorage.features.topology import keys
from moorage.protocol import SUMMARY_VALID_SECONDS
from moorage_cli.sandbox.client import Client, Object
from moorage_cli.sandbox.placements import why_unschedulable
from moorage_cli.waiting import wait_until


async def announce_report(client: Client, report: Object) -> None:
    """Create a CustomNodeResource with its status, and wait until it applies."""
    await client.create(report)
    await client.patch(report["kind"], f"{report['metadata']['name']}/status", {"status": report["status"]})
    await wait_until_applied(client, report)


async def wait_until_applied(client: Client, report: Object) -> None:
    """Wait until Moorage checks pods against this CustomNodeResource. Earlier pods may be placed without it.

    Moorage writes nothing to a valid report, but gives an invalid one an Event. So this creates an invalid
    one and waits for its Event: a watch delivers in order, so by then Moorage has seen the real one too.
    """
    metadata = {"generateName": "marker-", "annotations": {keys.HEARTBEAT: "a marker of the sandbox"}}
    marker = await client.create(
        {"apiVersion": report["apiVersion"], "kind": report["kind"], "metadata": metadata}
    )
    query = {"fieldSelector": f"involvedObject.uid={marker['metadata']['uid']}"}

    async def is_seen() -> bool:
        return bool((await client.request("GET", "/api/v1/namespaces/default/events", params=query))["items"])

    await wait_until(is_seen, f"Moorage to see the report of {report['metadata']['name']}", timeout=30)
    await client.delete(report["kind"], marker["metadata"]["name"])
    await asyncio.sleep(SUMMARY_VALID_SECONDS)  # Until then, a gateway may pass pods by its last summary.


async def wait_for_reason(client: Client, namespace: str, labels: str, word: str) -> str:
    """Return the one reason with this word among all that the scheduler gives for a waiting pod."""

    async def reason() -> str | None:
        messages = filter(None, map(why_unschedulable, await client.list("Pod", namespace, labels=labels)))
        reasons = (each for message in messages for each in re.split(r"[:,.] ", message))
        return next((each for each in reasons if word in each), None)

    return await wait_until(reason, f"the scheduler to name {word} as the reason why a pod waits")
