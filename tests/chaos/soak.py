"""Bursts without a pause, to show that no process and nothing in Redis keeps growing."""

import statistics
import time
from itertools import count

import psutil

from tests.chaos.faults import no_fault
from tests.chaos.trial import Trial

MIB = 2**20
MAX_GROWTH = 0.05
"""From the run's third quarter to its last. Before that, capped streams and caches are still filling."""


async def soak(rig, seconds, first_seed):
    """Print each quarter's median, and tell whether everything stayed flat."""
    started, quarters = time.monotonic(), [[], [], [], []]
    for seed in count(first_seed):
        await Trial(rig, seed).run(no_fault)
        quarter = int(4 * (time.monotonic() - started) / seconds)
        quarters[min(quarter, 3)].append(await _sample(rig))
        if quarter > 3:
            break
    print(
        f"\nSoak: {sum(map(len, quarters))} bursts in {time.monotonic() - started:.0f} s. Medians by quarter:"
    )
    grown = []
    for name in quarters[3][0]:
        medians = [statistics.median(sample[name] for sample in each) for each in quarters if each]
        print(f"{name:<28}" + "".join(f"{median:10.1f}" for median in medians))
        if medians[-1] > (1 + MAX_GROWTH) * medians[-2]:
            grown.append(name)
    print(f"Grew by over {MAX_GROWTH:.0%} in the last quarter: {', '.join(grown) or 'nothing'}.")
    return not grown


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
