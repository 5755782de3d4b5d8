"""A burst that goes on for as long as something else takes."""

import asyncio
from contextlib import asynccontextmanager

from tests.e2e.builders import deployment, group, spread_policy

LIMIT = 5


@asynccontextmanager
async def bursting(site):
    """A workload under `max` asks for more than it may have, and loses a pod every second.

    So at any moment some pod is being placed, and others would pass the limit if they were let.
    """
    await site.add_policy(spread_policy(group("a", max=LIMIT), group("b", max=LIMIT)))
    await site.create(deployment(2 * LIMIT + 5))
    await site.expect(a=LIMIT, b=LIMIT, Pending=5)

    async def replace_pods():
        while True:
            if bound := [each for each in site.history.active("web") if "nodeName" in each["spec"]]:
                await site.client.delete("Pod", bound[0]["metadata"]["name"], site.namespace)
            await asyncio.sleep(1)

    async with asyncio.TaskGroup() as tasks:
        churn = tasks.create_task(replace_pods())
        yield
        churn.cancel()
    await site.expect(a=LIMIT, b=LIMIT, Pending=5, timeout=120)
    assert (site.history.peak["a"], site.history.peak["b"]) == (LIMIT, LIMIT)
    assert len(site.history.bound_at) > 2 * LIMIT
