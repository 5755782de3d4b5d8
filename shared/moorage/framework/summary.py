"""Builds the summary that the gateway answers from while no worker does."""

from collections.abc import Sequence

from moorage.cluster.scopes import ANY, Summary
from moorage.cluster.state import Cluster
from moorage.features.queues.records import QUEUE_POLICIES
from moorage.framework.policy import AnyPolicy, QuotaPolicy


def summarize(policies: Sequence[AnyPolicy], cluster: Cluster) -> Summary:
    """Policies that only audit or only score reject nothing, so they are left out."""
    rejecting = [
        each for each in policies if not each.audit and (isinstance(each, QuotaPolicy) or each.filters)
    ]
    queue_policies = [each for each in cluster.all(QUEUE_POLICIES).values() if each.mode == "Enforce"]
    limited = {
        queue
        for each in queue_policies
        if (each.limits or each.error) and each.queues is not None
        for queue in each.queues or (ANY,)
    }
    return Summary(
        pods=tuple(dict.fromkeys(scope for policy in rejecting for scope in policy.scopes(cluster))),
        limited_queues=tuple(sorted(limited)),
        protects_victims=any(
            each.error or each.preemption.min_runtime or each.preemption.max_evictions is not None
            for each in queue_policies
        ),
    )
