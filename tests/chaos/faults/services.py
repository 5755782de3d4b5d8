"""Faults of Moorage's own processes."""

import asyncio
from contextlib import AsyncExitStack
from functools import partial

from moorage_cli.sandbox.api_server import answers
from moorage_cli.waiting import wait_until
from tests.chaos.faults.witnesses import calling, writes_under
from tests.chaos.rig.services import LEADERS
from tests.e2e.builders import pod


async def _victim(trial, kind):
    return await trial.rig.leader(kind) if kind in LEADERS else trial.random.choice(trial.rig.replicas(kind))


async def killed(kind, trial):
    await _kill(trial, [await _victim(trial, kind)])


async def all_killed(kind, trial):
    await _kill(trial, trial.rig.replicas(kind))


async def down(kinds, trial):
    """No worker of these kinds runs for a whole wave. A pod that no policy concerns is still placed."""
    rig = trial.rig
    await trial.burst.begin()
    await asyncio.gather(*(each.kill() for each in rig.replicas(*kinds)))
    await trial.go_on()
    await rig.client.create(pod("unconcerned", app="unconcerned"))

    async def is_bound():
        return "nodeName" in (await rig.client.get("Pod", "unconcerned"))["spec"]

    await wait_until(is_bound, "a pod that no policy concerns to be bound")
    for each in rig.replicas(*kinds):
        await each.start()


async def everything_killed(trial):
    """Redis too, so nobody is left to write a hold back."""
    rig = trial.rig
    await trial.burst.begin()
    await asyncio.gather(*(each.kill() for each in (*rig.services, rig.redis.processes[rig.redis.primary])))
    await trial.go_on()
    await rig.redis.start(rig.redis.primary)
    for service in rig.services:
        await service.start()
    for service in rig.services:
        await wait_until(partial(answers, f"{service.url}/healthz"), f"{service.name} to listen")


async def _kill(trial, victims):
    await trial.burst.begin()
    for victim in victims:
        await victim.kill()
    await trial.go_on()
    for victim in victims:
        await victim.start()


async def paused(kind, trial):
    """For a gateway or a filter, sometimes past the point at which its caller gives up."""
    victim = await _victim(trial, kind)
    longest = {"gateway": 7, "filter": 3}.get(kind, 1.5)
    await trial.burst.begin()
    with victim.paused():
        await asyncio.gather(trial.go_on(), asyncio.sleep(trial.random.uniform(0, longest)))


async def watcher_deposed(trial):
    """It wakes with events in its sockets that its successor has long overtaken."""
    rig = trial.rig
    old, token = await rig.leader("watcher"), await rig.lease("watcher")
    notices = _notices(old)
    await trial.burst.begin()
    async with AsyncExitStack() as recording:
        with old.paused():
            await trial.go_on()
            await rig.leader("watcher", other_than=old)
            writes = await recording.enter_async_context(writes_under(rig.redis.primary, token))
        await _until_it_notices(old, notices)
    assert not writes, f"{old.name} wrote after it was deposed: {writes[:3]}"


async def controller_deposed(trial):
    """It is paused between writes, since nothing can call back a request that is on its way."""
    rig = trial.rig
    old = await rig.leader("controller")
    notices = _notices(old)
    await _until_idle(old.proxy)
    with old.paused():
        await trial.burst.begin()
        await trial.go_on()
        await rig.leader("controller", other_than=old)
        before = old.proxy.writes
    await _until_it_notices(old, notices)
    await trial.all_placed()
    assert old.proxy.writes == before, f"{old.name} wrote after it was deposed"


def _notices(service):
    return service.log().count("is no longer the leader")


async def _until_it_notices(service, before):
    async def has_noticed():
        return _notices(service) > before

    await wait_until(has_noticed, f"{service.name} to notice that it was deposed")


async def _until_idle(proxy):
    async def is_idle():
        before = proxy.writes
        await asyncio.sleep(1)  # Longer than the pause between two passes of any duty.
        return proxy.writes == before

    await wait_until(is_idle, "the controller to have nothing to write")


async def rolling_restart(trial):
    """As `helm upgrade` does it: all services at once, each a replica at a time."""
    rig = trial.rig

    async def roll(kind):
        for service in rig.replicas(kind):
            rig.balancer.endpoints.discard(service.port)
            assert await service.terminate() == 0, f"{service.name} did not end cleanly"
            await service.start()
            await service.wait_ready()
            if kind == "gateway":
                rig.balancer.endpoints.add(service.port)

    async with calling(rig) as failures:
        await trial.burst.begin()
        await asyncio.gather(trial.go_on(), *map(roll, {service.kind for service in rig.services}))
    assert not failures, failures[:5]
