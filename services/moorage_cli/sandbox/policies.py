"""Waiting for Moorage to take in a policy, as its status shows."""

from moorage_cli.sandbox.client import Client, Object
from moorage_cli.waiting import wait_until


async def wait_until_observed(client: Client, policy: Object) -> Object:
    """Return the policy's status once it speaks of this version. Pods made sooner may outrun the policy."""
    metadata = policy["metadata"]

    async def current_status() -> Object | None:
        latest = await client.get(policy["kind"], metadata["name"], metadata.get("namespace", ""))
        status: Object = latest.get("status", {})
        return status if status.get("observedGeneration", 0) >= metadata["generation"] else None

    return await wait_until(current_status, f"the status of {policy['kind']} {metadata['name']}", timeout=30)
