"""A volcano-scheduler.conf under which Moorage's verbs take effect. docs/volcano.md gives the reasons."""

from collections.abc import Sequence
from typing import Any

from moorage_cli.scheduler_config import TIMEOUT_SECONDS

# Left out: jobReady, whose failure stops all binding, and onSessionOpen, which sends the whole cluster.
# A version that lacks a verb ignores its key.
VERBS = (
    "predicate",
    "prioritize",
    "allocateFunc",
    "deallocateFunc",
    "jobEnqueueable",
    "jobEnqueued",
    "queueOverused",
    "preemptable",
    "reclaimable",
    "onSessionClose",
)


def volcano_config(
    url: str, *, ignorable: bool = False, managed_resources: Sequence[str] = ()
) -> dict[str, Any]:
    arguments = {
        "extender.urlPrefix": url.rstrip("/"),
        # A call that times out counts as failed, and a failed prioritize call can crash Volcano.
        "extender.httpTimeout": f"{TIMEOUT_SECONDS}s",
        "extender.ignorable": ignorable,
        **{f"extender.{verb}Verb": verb for verb in VERBS},
        **({"extender.managedResources": list(managed_resources)} if managed_resources else {}),
    }
    # One tier, or an earlier one would settle victims unasked. The extender comes before
    # proportion, which charges a job to its queue as it votes, even if Moorage then holds it.
    plugins = [
        *({"name": name} for name in ("priority", "gang", "conformance", "predicates")),
        {"name": "extender", "arguments": arguments},
        *({"name": name} for name in ("proportion", "nodeorder", "binpack")),
    ]
    return {"actions": "enqueue, allocate, preempt, reclaim, backfill", "tiers": [{"plugins": plugins}]}
