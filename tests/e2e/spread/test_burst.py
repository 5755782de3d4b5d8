"""Many pods at once land exactly at the ratio."""

import pytest
from redis.asyncio import Redis

from tests.e2e.builders import deployment, five_three_two, group, job, pod, replicated, spread_policy


@pytest.mark.parametrize("watch_delay", [0, 0.1], ids=["prompt watch", "watch 100 ms late"])
async def test_200_replicas_land_at_the_ratio(sandbox, site, watch_delay):
    sandbox.watch_proxy.delay = watch_delay
    await site.add_nodes(a=4, b=4, c=4)
    await site.add_policy(five_three_two())

    await site.create(deployment(200))

    await site.expect(a=100, b=60, c=40)
    assert site.history.removed == set()
    async with Redis.from_url(sandbox.moorage.redis_url) as redis:
        # Well short of the 30 s after which a leaked hold would expire.
        await site.eventually(lambda: redis.hlen("moorage:v1:holds"), 0, timeout=10)


WORKLOADS = {
    "ReplicaSet": [replicated("ReplicaSet", 20)],
    "StatefulSet in order": [replicated("StatefulSet", 20)],
    "StatefulSet in parallel": [replicated("StatefulSet", 20, podManagementPolicy="Parallel")],
    "Job": [job(20)],
    "bare pods": [pod(f"web-{number}") for number in range(20)],
}


@pytest.mark.parametrize("manifests", WORKLOADS.values(), ids=WORKLOADS.keys())
async def test_other_workloads_land_at_the_ratio(site, manifests):
    await site.add_nodes(a=2, b=2, c=2, outside=2)
    await site.add_policy(five_three_two())

    await site.create(*manifests)

    await site.expect(a=10, b=6, c=4)
    assert site.history.removed == set()


async def test_small_group_gets_its_share_although_most_node_samples_miss_it(site):
    """Of 402 nodes the scheduler offers 188 at a time."""
    await site.add_nodes(large=400)
    await site.add_nodes(small=2)
    await site.add_policy(spread_policy(group("large"), group("small")))

    await site.create(deployment(40))

    await site.expect(large=20, small=20)
    assert site.history.removed == set()
