"""What callers see while something is down."""

import json
import re
import signal

from redis.asyncio import Redis

from moorage_cli.waiting import wait_until
from tests.world import pod_manifest


async def test_a_stalled_worker_a_stalled_leader_and_a_lost_redis(services, redis_url, tmp_path):
    await services.start("watcher")
    await services.until_readyz("watcher", 200)
    await services.start("gateway", "filter", "filter-2", "prioritize", "queue-policy", "watcher-2")
    for name in services.processes:
        await services.until_readyz(name, 200)

    async with Redis.from_url(redis_url) as redis:

        async def is_led_by_the_standby():
            lease = await redis.get("moorage:v1:leader:watcher")
            return lease and json.loads(lease)["pid"] == services.processes["watcher-2"].pid

        for name in ("filter", "watcher"):
            services.processes[name].send_signal(signal.SIGSTOP)
        assert [await services.offer(name) for name in ("first", "second")] == [["a1"], ["b1"]]
        await wait_until(is_led_by_the_standby, "the standby to take over")
        for name in ("filter", "watcher"):
            services.processes[name].send_signal(signal.SIGCONT)

        async def has_stepped_down():
            return "no longer the leader" in (tmp_path / "watcher.log").read_text()

        await wait_until(has_stepped_down, "the old leader to step down")
        assert await is_led_by_the_standby()

        await redis.flushall()

        async def third_offer():
            return await services.offer("third")

        assert await wait_until(third_offer, "holds to be granted again") == ["c1"]
        assert await redis.hlen("moorage:v1:holds") == 3

        await redis.shutdown(nosave=True)
    for name in ("gateway", "watcher", "filter"):
        await services.until_readyz(name, 503, "Redis is unavailable")
    assert "Redis is unavailable" in (tmp_path / "filter.log").read_text()
    assert await services.offer("fourth") == []
    assert await services.offer("unconcerned", app="other") == ["a1", "b1", "c1"]


async def test_workers_that_are_left_out_are_no_outage(services, tmp_path):
    await services.start("watcher", "filter")
    await services.start("gateway", flags=["--without=prioritize", "--without=queue-policy"])

    await services.until_readyz("gateway", 200)
    assert await services.offer("first") == ["a1"]
    body = {"Pod": pod_manifest("second"), "NodeNames": ["a1", "b1"]}
    async with services.session.post(f"{services.urls['gateway']}/scheduler/priorities", json=body) as answer:
        assert await answer.json() == []
    async with services.session.get(f"{services.urls['gateway']}/metrics") as answer:
        assert re.findall(r'moorage_ready_workers{kind="(.*)"}', await answer.text()) == ["filter"]
    assert "cannot score" not in (tmp_path / "gateway.log").read_text()
