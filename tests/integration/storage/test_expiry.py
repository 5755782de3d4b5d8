"""A hold may expire only once the watch is current for the claims that would take over from it."""

import json
import time

from msgspec.structs import replace

from moorage.cluster.reading.pod import reduce_pod
from moorage.cluster.volumes import CLAIMS
from moorage.features.registry import reduce_manifest
from moorage.features.storage.provisioning import BINDING_SECONDS
from moorage.features.storage.reading.claim import reduce_claim
from moorage.features.storage.records import SELECTED_NODE
from moorage.framework.holds import HOLDS, Hold, attempt_changes, listed
from moorage.kube.api import Api
from moorage.store.client import Store
from moorage_cli.sandbox.client import connect
from moorage_watcher.api_source import ApiSource
from moorage_watcher.file_source import FileSource
from moorage_watcher.reaper import Reaper
from tests.integration.store.feed import Feed
from tests.unit.storage.builders import claim, new_claim, new_pod
from tests.unit.storage.builders import pod as pod_manifest


async def test_hold_stays_while_the_watch_hides_a_selected_node(api_server, redis_url):
    async with (
        connect(api_server) as client,
        Api(str(api_server.kubeconfig)) as api,
        Store(redis_url) as store,
    ):
        unselected = await client.create(new_claim("hidden", 1))
        pod = reduce_pod(json.dumps(await client.create(new_pod("hidden", "hidden"))).encode())
        selected = await client.patch(
            "PersistentVolumeClaim", "hidden", {"metadata": {"annotations": {SELECTED_NODE: "n2"}}}
        )
        feed = await Feed(store).open()
        await feed.show(pod)
        replica = await feed.replica()
        await replica.grant(1, attempt_changes(pod.uid, Hold(1, pod, 0, listed(["n1"]))))
        reaper = Reaper(store, feed.token, feed.epoch, replica, ApiSource(api).confirms, 30)

        kept = []
        for shown in (unselected, selected):
            await feed.publish((CLAIMS, "default/hidden", reduce_claim(json.dumps(shown).encode())))
            await replica.catch_up()
            await reaper.expire(time.time())
            await replica.catch_up()
            kept.append(pod.uid in replica.cluster.all(HOLDS))
        await client.delete("Pod", "hidden")

    assert kept == [True, False]


async def test_hold_outlasts_slow_provisioning_and_an_earlier_attempts_failure(redis_url):
    async with Store(redis_url) as store:
        filtered = reduce_manifest(pod_manifest("slow", "data"))[2]
        feed = await Feed(store).open(claim("data", 1, on="n1"))
        await feed.show(replace(filtered, version="2", unschedulable="its claim did not exist yet"))
        replica = await feed.replica()
        await replica.grant(1, attempt_changes(filtered.uid, Hold(1, filtered, 0, listed(["n1", "n2"]))))
        reaper = Reaper(store, feed.token, feed.epoch, replica, FileSource([]).confirms, 30)

        async def is_held_at(now):
            await replica.catch_up()
            await reaper.reap(now)
            await reaper.expire(now)
            await replica.catch_up()
            return filtered.uid in replica.cluster.all(HOLDS)

        assert await is_held_at(100)
        await feed.publish(reduce_manifest(claim("data", 1, on="n1", bound=True)))
        assert [await is_held_at(now) for now in (200, 202, 200 + BINDING_SECONDS)] == [True, True, False]
