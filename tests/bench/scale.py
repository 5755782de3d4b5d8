"""What a large cluster costs: memory, time to start, delay, and pauses."""

import asyncio
import re
import statistics
import time
from pathlib import Path

import msgspec
import psutil

from moorage_cli.waiting import wait_until
from tests.bench.caller import caller
from tests.bench.cluster import POLICIES, asking, objects
from tests.bench.latency import encode, scheduler
from tests.metrics import metric


def megabytes(rig, field):
    """By service, helper processes included. `field` is VmRSS for now, or VmHWM for the peak."""

    def of(process):
        return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])

    families = {name: psutil.Process(child.pid) for name, child in rig.stack.children.items()}
    return {name: sum(map(of, (each, *each.children()))) * 1024 / 1e6 for name, each in families.items()}


async def costs(rig, rounds):
    """The figures that should grow no faster than the cluster."""
    async with scheduler(rig) as calling:
        await calling.measure(POLICIES, [0, 0], held=True)
        call = await calling.measure(POLICIES, [0] * rounds, held=True)
    memory = {f"{name}, MB": size for name, size in megabytes(rig, "VmRSS").items()}
    return {
        "Seconds to ready": rig.seconds_to_ready,
        "A call with all five policies, ms": call.median,
        **memory,
    }


def report_growth(small, large):
    print("| | A tenth | Whole | Growth |\n|---|---|---|---|")
    for name in small:
        print(f"| {name} | {small[name]:.1f} | {large[name]:.1f} | {large[name] / small[name]:.1f} |")
    print()


async def passes(call, name):
    """Whether a node passes the rule, and the call's milliseconds."""
    body = encode({"Pod": asking("probe", ["rule"], 0), "NodeNames": [name]})
    answer, taken = await call("scheduler/predicates?dryRun=true", body)
    return msgspec.json.decode(answer)["NodeNames"] == [name], taken


async def report_delay(rig, rounds):
    """A node's label changes back and forth, until the filter's answer shows it."""
    machine = next(each for each in rig.fleet if each.tier >= 10)
    node, delays = objects([machine])["nodes"][0], []
    async with caller(rig.stack.gateway_url) as call, caller(rig.feeder_url) as feed:
        for tier in (0, machine.tier) * rounds:
            node["metadata"]["labels"]["tier"] = str(tier)
            started = time.perf_counter()
            await feed("emit/nodes", encode({"type": "MODIFIED", "object": node}))
            async with asyncio.timeout(30):
                while (await passes(call, machine.name))[0] != bool(tier):
                    pass
            delays.append((time.perf_counter() - started) * 1000)
    median = statistics.median(delays)
    print(f"From a watch event to the filter's answer: {median:.1f} ms, at most {max(delays):.0f} ms")


async def report_pauses(rig):
    name = next(each.name for each in rig.fleet if each.tier >= 10)
    for title, upset in (
        ("the watcher lists all pods again", relist),
        ("Redis is emptied and reloaded", refill),
    ):
        started, times = time.monotonic(), []
        async with caller(rig.stack.gateway_url) as call, asyncio.TaskGroup() as tasks:
            recovery = tasks.create_task(upset(rig))
            while not recovery.done():
                passed, taken = await passes(call, name)
                assert passed
                times.append(taken)
                await asyncio.sleep(0.005)
        calls = f"the median call {statistics.median(times):.1f} ms, the slowest {max(times):.0f} ms"
        print(f"While {title} ({time.monotonic() - started:.0f} s): {calls}")
    peaks = ", ".join(f"{name} {size:.0f}" for name, size in megabytes(rig, "VmHWM").items())
    print(f"Peak MB, through those too: {peaks}\n")


async def relist(rig):
    async def has_listed():
        return await metric(rig.stack.urls["watcher"], "moorage_listings_total", kind="pods") == [2]

    assert not await has_listed(), "the watcher has listed again by itself, which spoils the figures"
    await rig.feed("emit/pods", encode({"type": "ERROR", "object": {"code": 410, "message": "expired"}}))
    await wait_until(has_listed, "a second listing", timeout=300, interval=0.2)


async def refill(rig):
    async def is_open():
        return await rig.redis.hget("moorage:v1:meta", "phase") == b"open"

    await rig.redis.flushall()
    await wait_until(is_open, "a new epoch", timeout=300)
    await rig.stack.wait_ready(300)
