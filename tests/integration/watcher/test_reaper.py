"""Holds whose pod no watch has shown, against a real API server."""

import json

from msgspec.structs import replace

from moorage.cluster.reading.pod import reduce_pod
from moorage.framework.holds import HOLDS, Hold, attempt_changes
from moorage.kube.api import Api
from moorage.store.client import Store
from moorage_cli.sandbox.client import connect
from moorage_watcher.api_source import ApiSource
from moorage_watcher.reaper import MISSING_SECONDS, Reaper
from tests.e2e.builders import pod
from tests.integration.store.feed import Feed


async def test_hold_of_a_pod_that_went_unseen_ends_long_before_it_expires(api_server, redis_url):
    async with (
        connect(api_server) as client,
        Api(str(api_server.kubeconfig)) as api,
        Store(redis_url) as store,
    ):
        gone, late = [
            reduce_pod(json.dumps(await client.create(pod(name))).encode()) for name in ("gone", "late")
        ]
        by_hand = replace(gone, name="by-hand", uid="by-hand", created="")
        await client.delete("Pod", "gone")
        feed = await Feed(store, live=True).open()
        replica = await feed.replica()
        for each in (gone, late, by_hand):
            await replica.grant(1, attempt_changes(each.uid, Hold(1, each, 0, frozenset({"n1"}))))

        await Reaper(store, feed.token, feed.epoch, replica, ApiSource(api).confirms, 30).expire(
            MISSING_SECONDS
        )

        await replica.catch_up()
        await client.delete("Pod", "late")
        assert {hold.pod.name for hold in replica.cluster.all(HOLDS).values()} == {"late", "by-hand"}
