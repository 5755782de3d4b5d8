"""Filters, retried calls, binds, late events, expiries and lagging replicas, in a random order.

Redis, the replicas, the placer and the reaper are the real ones. The test plays the scheduler, the
API server and the watch, and checks the limits on its own record of where pods really are.
"""

import random
from collections import Counter, deque
from itertools import count

import pytest
from msgspec.structs import replace

from moorage.cluster.duration import Duration
from moorage.cluster.kinds import PODS
from moorage.features.registry import BuiltInConfig as Config
from moorage.features.spread.policy import Spread
from moorage.framework.engine import Engine
from moorage.service.settings import HoldSettings
from moorage.store.transaction import Transactions
from moorage_watcher.reaper import Reaper
from tests.e2e.builders import five_three_two
from tests.integration.store.feed import Feed, catch_up
from tests.integration.store.placer import PodPlacer
from tests.world import Slots, deployment, node, pod

REPLICAS, TTL = 10, 30
QUOTAS = {"a": 5, "b": 3, "c": 2}
SLOTS = {"a1": 3, "a2": 3, "a3": 2, "b1": 2, "b2": 3, "c1": 2, "c2": 2, "x1": 2}
SLOT_ONLY_PODS = 3
CONFIG = Config(holds=HoldSettings(max_wait=Duration(0), shortlist=2))


class Simulation:
    def __init__(self, seed, feed):
        self.dice, self.feed = random.Random(seed), feed
        self.now, self.numbers = 0.0, count(1)
        self.pods = {}  # The API server's truth, by name.
        self.events = deque()  # What the watch has yet to show.
        self.offers = {}  # What the scheduler really got, and may still bind on.
        self.stalled = []  # Calls that the gateway gave up on, and that a replica may still run.
        self.seen = Counter()

    async def start(self):
        await self.feed.open(
            *(node(name, slots=slots) for name, slots in SLOTS.items()),
            *deployment(REPLICAS),
            five_three_two(),
        )
        self.workers = [await self.new_worker() for _ in range(3)]
        self.watcher = await self.feed.replica()
        self.reaper = Reaper(
            self.feed.store, self.feed.token, self.feed.epoch, self.watcher, self.confirms, TTL
        )
        for number in range(REPLICAS + SLOT_ONLY_PODS):
            self.create(f"pod-{number}", "web" if number < REPLICAS else "other")

    async def new_worker(self):
        replica = await self.feed.replica()
        return replica, PodPlacer(
            Transactions(replica, "wait"), Engine(CONFIG, [Spread(), Slots()]), clock=lambda: self.now
        )

    async def confirms(self, asked, watched):
        actual = self.pods[asked.name]
        return watched == (actual if actual.uid == asked.uid else None)

    def create(self, name, app):
        owner = "ReplicaSet/web-1" if app == "web" else None
        self.write(pod(name, owner=owner, app=app, slots=1), uid=f"{name}/{next(self.numbers)}")

    def write(self, record, **changes):
        self.pods[record.name] = record = replace(record, version=str(next(self.numbers)), **changes)
        self.events.append(record)

    def any_pending(self):
        pending = [each for each in self.pods.values() if not each.node]
        return self.dice.choice(pending) if pending else None

    def sample(self):
        return set(self.dice.sample(sorted(SLOTS), self.dice.randint(1, len(SLOTS))))

    async def filter(self, asking=None, candidates=None):
        if asking := asking or self.any_pending():
            self.offers.pop(asking.name, None)
            candidates = candidates or self.sample()
            if self.dice.random() < 0.3:
                self.stalled.append((asking, self.sample(), next(self.numbers)))
            _, placer = self.dice.choice(self.workers)
            if offered := (await placer.place(asking, candidates, next(self.numbers))).nodes:
                assert offered <= candidates
                self.offers[asking.name] = sorted(offered)
            else:
                self.write(asking, unschedulable=f"failure {next(self.numbers)}")

    async def resume_stalled_call(self):
        if self.stalled:
            _, placer = self.dice.choice(self.workers)
            await placer.place(*self.stalled.pop())

    async def bind(self):
        if self.offers:
            name = self.dice.choice(sorted(self.offers))
            self.write(self.pods[name], node=self.dice.choice(self.offers.pop(name)), unschedulable="")
            self.seen["binds"] += 1

    async def fail_after_filter(self):
        if self.offers:
            name = self.dice.choice(sorted(self.offers))
            del self.offers[name]
            self.write(self.pods[name], unschedulable=f"failure {next(self.numbers)}")

    async def wake(self):
        if waiting := self.any_pending():
            self.write(waiting)

    async def delete_and_recreate(self):
        gone = self.dice.choice(list(self.pods.values()))
        self.offers.pop(gone.name, None)
        self.create(gone.name, gone.labels["app"])

    async def deliver_events(self):
        for _ in range(min(len(self.events), self.dice.randint(1, 6))):
            record = self.events.popleft()
            await self.feed.publish((PODS, record.key, record))

    async def follow(self):
        await self.dice.choice(self.workers)[0].step()

    async def restart_worker(self):
        self.workers[self.dice.randrange(3)] = await self.new_worker()

    async def reap(self):
        await self.watcher.step()
        await self.reaper.reap(self.now)
        await self.reaper.expire(self.now)

    async def outlive_every_hold(self):
        """The scheduler abandons its attempts. Binds that it has made may still be hidden in the watch."""
        self.offers.clear()
        self.now += TTL + 1

    def check_limits(self):
        bound = [each for each in self.pods.values() if each.node]
        assert Counter(each.node for each in bound) <= Counter(SLOTS)
        assert Counter(each.node[0] for each in bound if each.labels["app"] == "web") <= Counter(QUOTAS)

    async def come_to_rest(self):
        while self.events:
            await self.deliver_events()
        await catch_up(self.watcher)
        await self.reap()
        for replica, _ in self.workers:
            await catch_up(replica)


STEPS = {
    "filter": 25,
    "bind": 10,
    "deliver_events": 16,
    "follow": 10,
    "reap": 8,
    "resume_stalled_call": 8,
    "delete_and_recreate": 7,
    "fail_after_filter": 2,
    "wake": 2,
    "outlive_every_hold": 2,
    "restart_worker": 1,
}


@pytest.mark.parametrize("seed", range(20))
async def test_no_limit_is_passed_and_no_hold_leaks(store, redis, seed):
    run = Simulation(seed, Feed(store, live=True))
    await run.start()
    for step in run.dice.choices(list(STEPS), list(STEPS.values()), k=500):
        await getattr(run, step)()
        run.check_limits()
        if step != "filter":
            run.now += run.dice.random() / 10
    assert run.seen["binds"] > 5

    await run.outlive_every_hold()
    await run.come_to_rest()
    assert await redis.hlen("moorage:v1:holds") == 0

    # Nothing is still charged: with the bystanders gone, the workload reaches its ratio.
    for each in list(run.pods.values()):
        if each.labels["app"] == "other":
            run.write(each, phase="Succeeded", node="x0")
    for each in [each for each in run.pods.values() if not each.node]:
        await run.come_to_rest()
        await run.filter(each, set(SLOTS))
        await run.bind()
    await run.come_to_rest()
    assert Counter(each.node[:1] for each in run.pods.values() if each.labels["app"] == "web") == QUOTAS
    assert await redis.exists("moorage:v1:holds", "moorage:v1:waits") == 0
