"""Faults of Redis."""

import asyncio

from moorage_cli.waiting import wait_until
from tests.chaos.rig.redis_group import NAME, PATIENT_MILLISECONDS


async def restarted(trial):
    redis = trial.rig.redis
    await trial.burst.begin()
    await redis.processes[redis.primary].kill()
    if trial.random.random() < 0.5:  # Back before most have noticed.
        await redis.start(redis.primary)
        await trial.go_on()
    else:
        await trial.go_on()
        await redis.start(redis.primary)


async def paused(trial):
    """When it wakes, it runs scripts whose callers have given up."""
    redis = trial.rig.redis
    await trial.burst.begin()
    with redis.processes[redis.primary].paused():
        await asyncio.gather(trial.go_on(), asyncio.sleep(trial.random.uniform(1.5, 6)))


async def flushed(trial):
    await trial.burst.begin()
    await trial.rig.redis.primary.ask("FLUSHALL")
    await trial.go_on()


async def trimmed(trial):
    victim = trial.random.choice(trial.rig.replicas("filter"))
    reloads = victim.log().count("the stream was trimmed")
    await trial.burst.begin()
    with victim.paused():
        await trial.go_on()
        await trial.rig.redis.primary.ask(
            "XTRIM", "moorage:v1:changes", "MAXLEN", trial.random.choice([0, 1])
        )

    async def has_reloaded():
        return victim.log().count("the stream was trimmed") > reloads

    await wait_until(has_reloaded, f"{victim.name} to notice the gap")


async def out_of_memory(trial):
    """Sometimes for longer than a lease, which cannot be renewed either."""
    primary = trial.rig.redis.primary
    await trial.burst.begin()
    await primary.ask("CONFIG", "RESETSTAT")
    await primary.ask("CONFIG", "SET", "maxmemory", 1)
    try:
        await asyncio.gather(trial.go_on(), asyncio.sleep(trial.random.uniform(1, 6)))
    finally:
        await primary.ask("CONFIG", "SET", "maxmemory", 0)
    assert "errorstat_OOM" in await primary.ask("INFO", "errorstats")


async def failed_over(trial):
    """The primary dies, and takes its last writes with it."""
    redis = trial.rig.redis
    await redis.wait_until_failover_is_possible()
    await trial.burst.begin()
    with redis.processes[redis.replica].paused():
        await redis.primary.ask("CLIENT", "KILL", "TYPE", "replica")
        await asyncio.sleep(trial.random.uniform(0.05, 0.3))
        await redis.processes[redis.primary].kill()
    await redis.set_patience(1000)
    await asyncio.gather(trial.go_on(), redis.wait_for_failover())
    await redis.set_patience(PATIENT_MILLISECONDS)
    await redis.start(redis.replica)


async def switched_over(trial):
    """`SENTINEL FAILOVER`. The old primary goes on taking writes until Sentinel demotes it, seconds later."""
    redis = trial.rig.redis
    await redis.wait_until_failover_is_possible()
    await redis.sentinel.ask("SENTINEL", "FAILOVER", NAME)
    await trial.burst.begin()
    await redis.wait_for_failover()
    # A process that starts now finds the new primary, whatever the others still use.
    newcomer = trial.random.choice(trial.rig.replicas("filter"))
    await newcomer.kill()
    await newcomer.start()
    await trial.go_on()
