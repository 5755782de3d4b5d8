"""Between calls, does the work that would slow the next one, such as going over changed nodes."""

import asyncio
from typing import NoReturn

from moorage.framework.engine import Engine
from moorage.store.replica import Replica

GATHER_SECONDS = 0.05
GAP_SECONDS = 0.002
"""A call needs several turns of the loop, and should not wait before each."""
NODES_AT_ONCE = 16
"""About half a millisecond, which is what a call may have to wait."""


async def keep_prepared(replica: Replica, engine: Engine) -> NoReturn:
    while True:
        cluster = replica.cluster
        if engine.prepare(cluster, NODES_AT_ONCE) or engine.prepare_nodes(cluster, NODES_AT_ONCE // 2):
            await asyncio.sleep(GAP_SECONDS)
        else:
            await replica.changed(timeout=1)
            await asyncio.sleep(GATHER_SECONDS)
