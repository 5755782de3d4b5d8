"""A hold may expire only once the watch is current for the claims that would take over from it."""

import json
import time

from moorage.kube.api import Api
from moorage.kube.objects.pod import reduce_pod
from moorage.kube.objects.storage.claim import reduce_claim
from moorage.model.holds import Hold
from moorage.model.kinds import HOLDS
from moorage.model.storage.objects import SELECTED_NODE
from moorage.model.storage.watched import CLAIMS
from moorage.state.store import Store
from moorage_cli.sandbox.client import connect
from moorage_watcher.api_source import ApiSource
from moorage_watcher.reaper import Reaper
from tests.integration.state.feed import Feed
from tests.unit.storage.builders import new_claim, new_pod


async def test_hold_stays_while_the_watch_hides_a_selected_node(api_server, redis_url):
    async with (
        connect(api_server) as client,
        Api(str(api_server.kubeconfig)) as api,
        Store(redis_url) as store,
    ):
        unselected = await client.create(new_claim("hidden", 1))
        pod = reduce_pod(json.dumps(await client.create(new_pod("hidden", "hidden"))).encode())
        selected = await client.patch(
            "PersistentVolumeClaim", "hidden", {"metadata": {"annotations": {SELECTED_NODE: "n1"}}}
        )
        feed = await Feed(store).open()
        await feed.show(pod)
        replica = await feed.replica()
        await replica.record(pod.uid, 1, Hold(1, pod, 0, frozenset({"n1"})))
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
