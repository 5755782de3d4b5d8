"""Faults of metrics-server. None lasts as long as `load.staleAfter`, after which ceilings fail open."""

import asyncio

from tests.chaos.estate import LOADED_NODES


async def down(trial):
    await _meanwhile(trial, "is_down", True)


async def lagging(trial):
    await _meanwhile(trial, "lag", trial.random.uniform(5, 60))


async def node_dropped(trial):
    await _meanwhile(trial, "dropped", {trial.random.choice(sorted(LOADED_NODES))})


async def _meanwhile(trial, name, value):
    usage = trial.rig.usage
    usual = getattr(usage, name)
    await trial.burst.begin()
    setattr(usage, name, value)
    try:
        await asyncio.sleep(trial.random.uniform(1, 3))
        await trial.go_on()
    finally:
        setattr(usage, name, usual)
