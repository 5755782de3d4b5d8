"""The gateway passes by itself the pods that no policy concerns."""

import asyncio

import aiohttp

from moorage_cli.waiting import wait_until
from tests.e2e.builders import group, pod, spread_policy
from tests.metrics import metric


async def test_a_policy_applies_from_the_moment_that_it_has_a_status(sandbox, site):
    url, names = sandbox.moorage.gateway_url, await site.add_nodes(a=1, b=1)
    asking = await site.client.create(pod("asking", schedulerName="nobody"), site.namespace)
    (before,) = await metric(url, "moorage_unconcerned_calls_total")

    async with aiohttp.ClientSession(raise_for_status=True) as session:

        async def offered():
            async with session.post(
                f"{url}/scheduler/predicates", json={"Pod": asking, "NodeNames": names}
            ) as answer:
                return (await answer.json())["NodeNames"]

        async def is_passed_by_the_gateway():
            assert await offered() == names
            return await metric(url, "moorage_unconcerned_calls_total") > [before]

        await wait_until(is_passed_by_the_gateway, "the gateway to pass the pod", interval=0.01)
        adding = asyncio.create_task(site.add_policy(spread_policy(group("a"))))
        while not adding.done():
            await offered()
        await adding
        assert await offered() == names[:1]
