"""Writes each allocation on its claim, where it outlives Redis and every worker."""

import asyncio

import msgspec

from moorage.cluster.state import Cluster
from moorage.cluster.volumes import CLAIMS, Claim, Recorded
from moorage.features.storage.grants import ALLOCATIONS
from moorage.features.storage.reading.claim import ALLOCATION
from moorage.features.storage.records import RECORDED_CLAIMS
from moorage.framework.controller.reconciler import Reconciler


class Recording(Reconciler):
    pause = 0.2

    async def act(self, cluster: Cluster) -> None:
        changes: dict[Claim, str | None] = {
            claim: None
            for claim in cluster.find(RECORDED_CLAIMS)
            if claim.recorded
            and (claim.recorded.uid, claim.recorded.node) != (claim.uid, claim.selected_node)
        }
        for allocation in cluster.all(ALLOCATIONS).values():
            if not allocation.is_over(cluster, cluster.now):
                claim = cluster.all(CLAIMS)[allocation.claim]
                record = Recorded(allocation.uid, allocation.node, allocation.pool)
                if claim.unbound and claim.recorded != record:
                    changes[claim] = msgspec.json.encode(record).decode()
        await asyncio.gather(
            *(
                self.writer.annotate("allocation", claim, {ALLOCATION: text}, exact=True)
                for claim, text in changes.items()
            )
        )
