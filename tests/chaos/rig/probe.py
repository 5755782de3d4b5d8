"""`moorage SERVICE`, which also writes its replica's records to whoever connects to PROBE_PORT.

No route shows a worker's memory, and none should: it would hold up the scheduler's calls.
With SMALL_CACHES set, every bounded cache is so small that a soak fills it within a minute.
"""

import asyncio
import functools
import gc
import os
import pkgutil
from contextlib import closing

import msgspec

SMALL_LRU = 16
SMALL_BOUNDS = {
    "moorage.cluster.caching:MAX_RESULTS": 128,
    "moorage.cluster.state:REMEMBERED_CHANGES": 64,
    "moorage.cluster.state:REMEMBERED_DELETIONS": 300,
    "moorage.features.queues.budgets.runs:REMEMBERED_PODS": 300,
    "moorage.features.spread.tally:MAX_COHORTS": 4,
    "moorage.framework.cache:MAX_TABLES": 64,
    "moorage.framework.controller.writer:MAX_AT_ONCE": 2,  # Each keeps a connection, with its buffers.
    "moorage.store.decisions:KEPT": 100,
}


def shrink_caches():
    """Libraries' caches too, such as those of parsed URLs. So this comes before the imports."""
    lru_cache = functools.lru_cache

    def small(maxsize=128, typed=False):
        if callable(maxsize):
            return small()(maxsize)
        return lru_cache(maxsize and min(maxsize, SMALL_LRU), typed)

    functools.lru_cache = small
    for name, bound in SMALL_BOUNDS.items():
        module, _, constant = name.partition(":")
        assert pkgutil.resolve_name(name) > bound
        setattr(pkgutil.resolve_name(module), constant, bound)


def fill_free_lists(phase="stop", info=None):
    """CPython keeps 2,000 freed tuples of each size up to 20, or 5 MB, until its next full collection.

    That is a cache which takes hours to fill, and has no setting. So it starts full.
    """
    if phase == "stop" and (not info or info["generation"] == 2):
        [tuple(range(size)) for size in range(1, 21) for _ in range(2000)]


def serve():
    from moorage.features.registry import KINDS
    from moorage.store.replica import Replica
    from moorage_cli.main import main
    from moorage_cli.ports import LOOPBACK

    follow = Replica.follow

    async def follow_and_show(replica):
        def show(_, writer):
            records = {name: replica.cluster.all(kind) for name, kind in KINDS.items()}
            writer.write(msgspec.json.encode(records))
            writer.close()

        with closing(await asyncio.start_server(show, LOOPBACK, int(os.environ["PROBE_PORT"]))):
            await follow(replica)

    Replica.follow = follow_and_show
    main()


if __name__ == "__main__":
    if "SMALL_CACHES" in os.environ:
        shrink_caches()
        fill_free_lists()
        gc.callbacks.append(fill_free_lists)
    serve()
