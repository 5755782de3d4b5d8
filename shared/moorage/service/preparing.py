"""Between calls, goes over the nodes that have changed, so that a call after a quiet spell need not."""

import asyncio
from typing import NoReturn

from moorage.engine.engine import Engine
from moorage.state.replica import Replica

REST_SECONDS = 0.25
NODES_AT_ONCE = 8
"""About half a millisecond, which is what a call may have to wait."""


async def keep_prepared(replica: Replica, engine: Engine) -> NoReturn:
    while True:
        has_more = engine.prepare(replica.cluster, NODES_AT_ONCE)
        await asyncio.sleep(0 if has_more else REST_SECONDS)
