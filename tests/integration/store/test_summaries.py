"""A worker's summary on its way to the gateway, and how long the gateway goes by it."""

import asyncio
from functools import partial

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from moorage.features.registry import FEATURES, KINDS, BuiltInConfig, reduce_manifest
from moorage.framework import summaries as of_worker
from moorage.protocol import SUMMARY, SUMMARY_VALID_SECONDS
from moorage.store.replica import Replica
from moorage_cli.waiting import wait_until
from moorage_gateway.replicas import WorkerReplicas
from moorage_gateway.summaries import Summaries
from tests.e2e.builders import five_three_two
from tests.integration.store.feed import Feed, catch_up
from tests.world import pod


@pytest.fixture
async def feed(store):
    return await Feed(store, live=True).open()


@pytest.fixture
async def gateway(feed, request):
    """Neither it nor its worker follows by itself."""
    replica = Replica(feed.store, KINDS, 3600, needs_pods=getattr(request, "param", None))
    await catch_up(replica)
    served = of_worker.Summaries(
        replica, partial(FEATURES.summarize, BuiltInConfig().policies()), lambda: None
    )
    app = web.Application()
    app.router.add_get(SUMMARY, served.handle)
    async with Server(app, host="127.0.0.1") as server, aiohttp.ClientSession() as session:
        url = f"http://127.0.0.1:{server.port}"
        pool = WorkerReplicas("filter", [url], session, 1)
        pool._note(url, "", reachable=True)
        yield Summaries([pool], session)


async def until_it_passes(gateway):
    async def passes():
        await gateway._refresh()
        return not gateway.may_concern(pod())

    await wait_until(passes, "the gateway to pass the pod", interval=0)


async def test_the_gateway_stops_passing_pods_before_a_new_policy_could_have_a_status(gateway):
    await until_it_passes(gateway)
    await asyncio.sleep(SUMMARY_VALID_SECONDS)
    assert gateway.may_concern(pod())


async def test_a_worker_catches_up_before_it_vouches_for_its_summary(gateway, feed):
    await until_it_passes(gateway)
    await feed.publish(reduce_manifest(five_three_two()))
    assert await gateway._refresh()
    assert gateway.may_concern(pod())


@pytest.mark.parametrize("gateway", [lambda _: False], indirect=True, ids=["without pods"])
async def test_a_worker_that_keeps_no_pods_gives_no_summary(gateway):
    await gateway._refresh()
    assert await gateway.latest() is None
