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
from tests.metrics import metric

CASES = {**{policy: (policy,) for policy in POLICIES}, "all five": POLICIES}
CHURN = 500
ORDERS = 7
"""Of the candidates. A scheduler's order differs from pod to pod."""

encode = msgspec.json.encode
_pod_numbers = itertools.count()


class Filtered(msgspec.Struct):
    NodeNames: msgspec.Raw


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
    first: Figure


class Scheduler:
    def __init__(self, rig, moorage, baseline, candidates=None):
        """Each pod is offered so many nodes. Like kube-scheduler, it starts where the last pod stopped."""
        self.rig, self.moorage, self.baseline = rig, moorage, baseline
        dice, fleet = random.Random(0), rig.fleet
        if candidates is None:
            offers = [dice.sample(fleet, len(fleet)) for _ in range(ORDERS)]
        else:
            starts = range(0, max(len(fleet), ORDERS * candidates), candidates + 1)
            offers = [dice.sample((fleet * 2)[at % len(fleet) :][:candidates], candidates) for at in starts]
        self.orders = itertools.cycle([(offer, encode([each.name for each in offer])) for offer in offers])

    async def schedule(self, call, pod, names, query=""):
        """As a scheduler does: the nodes that pass are then scored. Gives the time spent waiting for both."""
        head = b'{"Pod":' + encode(pod) + b',"NodeNames":'
        answer, filtering = await call(f"scheduler/predicates{query}", head, names, b"}")
        offered = msgspec.json.decode(answer, type=Filtered).NodeNames
        scores, scoring = await call("scheduler/priorities", head, bytes(offered), b"}")
        return offered, scores, filtering + scoring

    async def measure(self, policies, sizes, *, held):
        ours, bare, answers = [], [], []
        for size in sizes:
            pod, (fleet, names) = asking(f"pod-{next(_pod_numbers)}", policies, size), next(self.orders)
            bare.append((await self.schedule(self.baseline, pod, names))[2])
            *answer, taken = await self.schedule(self.moorage, pod, names, "" if held else "?dryRun=true")
            ours.append(taken)
            answers.append((size, fleet, answer))
            if held and policies and policies != ("rule",):
                await self.end(pod)
        for size, fleet, answer in answers:  # Afterwards, so that checking takes nothing from the calls.
            check(*answer, [each for each in fleet if fits(each, policies, size, held=held)], policies, size)
        return Figure(statistics.median(ours), sorted(ours)[int(0.99 * len(ours))], statistics.median(bare))

    async def end(self, pod):
        """End its hold. Until the filter has seen that, it would send the next pod to another group."""

        async def is_released():
            return await metric(self.rig.stack.urls["filter"], "moorage_holds") == [0]

        ended = pod | {"status": {"phase": "Succeeded"}}
        await self.rig.feed("emit/pods", encode({"type": "ADDED", "object": ended}))
        await wait_until(is_released, "the hold to end", interval=0.005)

    async def row(self, policies, rounds, new_sizes):
        first = await self.measure(policies, [0], held=True)
        seen = [await self.measure(policies, [0] * rounds, held=held) for held in (False, True)]
        new = [await self.measure(policies, new_sizes[held::2], held=held) for held in (False, True)]
        await self.rig.feed(f"churn/{CHURN}")
        churned = await self.measure(policies, [0] * rounds, held=True)
        await self.rig.feed("churn/0")
        return Row(*seen, *new, churned, first)


def check(offered, answer, fitting, policies, size):
    offered = msgspec.json.decode(offered)
    assert offered == [each.name for each in fitting], f"{policies}: {len(offered)} nodes, not {len(fitting)}"
    scores = {each["Host"]: each["Score"] for each in msgspec.json.decode(answer)}
    if not scores and len({score(each, policies, size) for each in fitting}) == 1:
        return  # Equal scores may be left out.
    for each in fitting:
        assert abs(scores.pop(each.name, 0) - score(each, policies, size)) < 0.501, (policies, each)
    assert not scores


@asynccontextmanager
async def scheduler(rig, candidates=None):
    async with caller(rig.stack.gateway_url) as moorage, caller(rig.baseline_url) as baseline:
        yield Scheduler(rig, moorage, baseline, candidates)


async def report(rig, rounds, only=(), candidates=None):
    """Returns the rows by title."""
    print(f"{candidates or len(rig.fleet)} candidates of {len(rig.fleet)} nodes.")
    print("Median (and p99) over the baseline's median; churn over quiet; the first call in ms:\n")
    print("| Pod | Seen | With a hold | Never seen | With a hold | Churn | First |")
    print("|---|---|---|---|---|---|---|")
    rows = {}
    async with scheduler(rig, candidates) as calling:
        for number, (title, policies) in enumerate(CASES.items(), 1):
            if not only or title in only:
                row = rows[title] = await calling.row(
                    policies, rounds, range(number, SPREAD_APPS, len(CASES))
                )
                new = f"{row.new_dry_run.ratio:.0f} | {row.new_held.ratio:.0f}"
                rest = f"{row.churned.median / row.held.median:.2f} | {row.first.median:.0f}"
                print(f"| {title} | {row.dry_run} | {row.held} | {new} | {rest} |", flush=True)
        plain = await calling.measure((), [0] * rounds, held=True)
    print(f"\nA pod that no policy concerns: {plain.ratio:.2f}")
    for title, field in (("in turn with dry runs", "dry_run"), ("in turn with holds", "held")):
        median = statistics.median(getattr(row, field).baseline for row in rows.values())
        print(f"The baseline's median, {title}: {median:.2f} ms")
    print()
    return rows
