"""Filter plus prioritize, in turn with an extender that does nothing. Every answer is checked."""

import itertools
import random
import statistics
from contextlib import asynccontextmanager
from typing import NamedTuple

import msgspec

from moorage_cli.waiting import wait_until
from tests.bench.caller import caller
from tests.bench.cluster import POLICIES, SPREAD_APPS, asking, fits, score

CASES = {**{policy: (policy,) for policy in POLICIES}, "all five": POLICIES}
CHURN = 500
NEW_DEMANDS = (SPREAD_APPS - 1) // len(CASES)

encode = msgspec.json.encode


class Figure(NamedTuple):
    """In milliseconds."""

    median: float
    p99: float
    baseline: float
    """Its median, over the same rounds."""

    @property
    def ratio(self):
        return self.median / self.baseline

    def __str__(self):
        return f"{self.ratio:.1f} ({self.p99 / self.baseline:.1f})"


class Row(NamedTuple):
    dry_run: Figure
    held: Figure
    new_dry_run: Figure
    new_held: Figure
    churned: Figure


class Scheduler:
    def __init__(self, rig, moorage, baseline):
        self.rig, self.moorage, self.baseline = rig, moorage, baseline
        self.numbers, self.dice = itertools.count(), random.Random(0)

    async def schedule(self, call, pod, names, query=""):
        """As a scheduler does: the nodes that pass are then scored."""
        head = b'{"Pod":' + encode(pod) + b',"NodeNames":'
        answer, filtering = await call(f"scheduler/predicates{query}", head, encode(names), b"}")
        offered = msgspec.json.decode(answer)["NodeNames"]
        answer, scoring = await call("scheduler/priorities", head, encode(offered), b"}")
        return offered, answer, filtering + scoring

    async def measure(self, policies, sizes, *, held):
        ours, bare = [], []
        for size in sizes:
            pod = asking(f"pod-{next(self.numbers)}", policies, size)
            fleet = self.dice.sample(self.rig.fleet, len(self.rig.fleet))  # A scheduler's order varies too.
            names = [each.name for each in fleet]
            bare.append((await self.schedule(self.baseline, pod, names))[2])
            offered, scores, taken = await self.schedule(
                self.moorage, pod, names, "" if held else "?dryRun=true"
            )
            ours.append(taken)
            check(
                offered,
                scores,
                [each for each in fleet if fits(each, policies, size, held=held)],
                policies,
                size,
            )
            if held and policies:
                await self.end(pod)
        return Figure(statistics.median(ours), sorted(ours)[int(0.99 * len(ours))], statistics.median(bare))

    async def end(self, pod):
        """End its hold, and leave the cluster as it was."""

        async def is_released():
            return not await self.rig.redis.exists("moorage:v1:holds")

        ended = pod | {"status": {"phase": "Succeeded"}}
        await self.rig.feed("emit/pods", encode({"type": "ADDED", "object": ended}))
        await wait_until(is_released, "the hold to end", interval=0.005)

    async def row(self, policies, rounds, new_sizes):
        await self.measure(policies, [0, 0], held=True)
        seen = [await self.measure(policies, [0] * rounds, held=held) for held in (False, True)]
        new = [await self.measure(policies, new_sizes[held::2], held=held) for held in (False, True)]
        await self.rig.feed(f"churn/{CHURN}")
        churned = await self.measure(policies, [0] * rounds, held=True)
        await self.rig.feed("churn/0")
        return Row(*seen, *new, churned)


def check(offered, answer, fitting, policies, size):
    assert offered == [each.name for each in fitting], f"{policies}: {len(offered)} nodes, not {len(fitting)}"
    scores = {each["Host"]: each["Score"] for each in msgspec.json.decode(answer)}
    for each in fitting:
        assert abs(scores.pop(each.name, 0) - score(each, policies, size)) < 0.501, (policies, each)
    assert not scores


@asynccontextmanager
async def scheduler(rig):
    async with caller(rig.stack.gateway_url) as moorage, caller(rig.baseline_url) as baseline:
        yield Scheduler(rig, moorage, baseline)


async def report(rig, rounds, only=()):
    """Returns the rows by title."""
    print("Median (and p99), each over the baseline's median:\n")
    print(
        "| Pod | Seen | Seen, with a hold | Never seen | Never seen, with a hold | Under churn, over quiet |"
    )
    print("|---|---|---|---|---|---|")
    rows, sizes = {}, iter(range(1, SPREAD_APPS))
    async with scheduler(rig) as calling:
        for title, policies in CASES.items():
            if not only or title in only:
                row = rows[title] = await calling.row(
                    policies, rounds, list(itertools.islice(sizes, NEW_DEMANDS))
                )
                new = f"{row.new_dry_run.ratio:.0f} | {row.new_held.ratio:.0f}"
                churn = row.churned.median / row.held.median
                print(f"| {title} | {row.dry_run} | {row.held} | {new} | {churn:.2f} |", flush=True)
        plain = await calling.measure((), [0] * rounds, held=True)
    print(f"\nA pod that no policy concerns: {plain.ratio:.2f}")
    print(f"The baseline's median: {statistics.median(row.held.baseline for row in rows.values()):.2f} ms\n")
    return rows
