"""`moorage SERVICE`, which also writes its replica's records to whoever connects to PROBE_PORT.

No route shows a worker's memory, and none should: it would hold up the scheduler's calls.
"""

import asyncio
import os
from contextlib import closing

import msgspec

from moorage.features.registry import KINDS
from moorage.store.replica import Replica
from moorage_cli.main import main
from moorage_cli.ports import LOOPBACK

_follow = Replica.follow


async def _follow_and_show(replica):
    def show(_, writer):
        writer.write(msgspec.json.encode({name: replica.cluster.all(kind) for name, kind in KINDS.items()}))
        writer.close()

    with closing(await asyncio.start_server(show, LOOPBACK, int(os.environ["PROBE_PORT"]))):
        await _follow(replica)


if __name__ == "__main__":
    Replica.follow = _follow_and_show
    main()
