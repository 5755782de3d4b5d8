"""Bursts without a pause, to show that no process and nothing in Redis keeps growing."""

import statistics
import time
from itertools import combinations, count

import numpy as np
import psutil

from tests.chaos.faults import no_fault
from tests.chaos.trial import Trial

MIB = 2**20
FILLING_SECONDS = 60
"""The services run with small caches, which are full by then."""
MAX_MIB_AN_HOUR = 10
"""An allocator takes memory in steps, which over a few minutes can look like a slope of nearly this."""
MAX_REDIS_GROWTH = 0.05
"""From the run's third quarter to its last. Before that, the capped stream of changes is still filling."""


async def soak(rig, seconds, first_seed):
    """Print each quarter's median and the slope, and tell whether everything stayed flat."""
    started, samples = time.monotonic(), {}
    for seed in count(first_seed):
        await Trial(rig, seed).run(no_fault)
        if (now := time.monotonic() - started) > FILLING_SECONDS:
            samples[now / 3600] = await _sample(rig)
        if now > seconds and len(samples) >= 4:
            break
    print(f"\nSoak: {seed - first_seed + 1} bursts in {now:.0f} s. Medians by quarter, and growth an hour:")
    grown = []
    for name in next(iter(samples.values())):
        values = [sample[name] for sample in samples.values()]
        medians = [statistics.median(each) for each in np.array_split(values, 4)]
        slope = slope_of(list(samples), values)
        print(f"{name:<28}" + "".join(f"{each:10.1f}" for each in (*medians, slope)))
        is_redis = name.startswith("Redis")
        if medians[3] > (1 + MAX_REDIS_GROWTH) * medians[2] if is_redis else slope > MAX_MIB_AN_HOUR:
            grown.append(name)
    print(f"Kept growing: {', '.join(grown) or 'nothing'}.")
    return not grown


def slope_of(times, values):
    """The median of the slopes between all pairs of samples (Theil-Sen), which one step does not sway."""
    pairs = combinations(zip(times, values, strict=True), 2)
    return statistics.median((later - earlier) / (end - start) for (start, earlier), (end, later) in pairs)


async def _sample(rig):
    sample = {f"{each.name}, MiB": _own_memory(each.pid) / MIB for each in rig.services}
    async with rig.redis.primary.client() as redis:
        sample["Redis, MiB"] = (await redis.info("memory"))["used_memory"] / MIB
        sample["Redis, hash fields"] = sum(
            [await redis.hlen(key) async for key in redis.scan_iter(_type="hash")]
        )
        sample["Redis, stream entries"] = sum(
            [await redis.xlen(key) async for key in redis.scan_iter(_type="stream")]
        )
    return sample


def _own_memory(pid):
    """Without mapped files, whose pages the kernel can drop at any time. That would hide growth."""
    memory = psutil.Process(pid).memory_info()
    return memory.rss - getattr(memory, "shared", 0)  # Only Linux tells.
