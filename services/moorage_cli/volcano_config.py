"""A volcano-scheduler.conf under which Moorage's verbs take effect. docs/volcano.md gives the reasons."""

from collections.abc import Sequence
from typing import Any

from moorage_cli.installer.volcano_layout import add_entries
from moorage_cli.installer.volcano_version import LATEST, Version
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


def stock_config() -> dict[str, Any]:
    """The tiers that Volcano's chart installs, with the two actions that evict turned on."""
    first = [{"name": "priority"}, {"name": "gang", "enablePreemptable": False}, {"name": "conformance"}]
    second = [
        {"name": "overcommit"},
        {"name": "drf", "enablePreemptable": False},
        *({"name": name} for name in ("predicates", "proportion", "nodeorder", "binpack")),
    ]
    return {
        "actions": "enqueue, allocate, preempt, reclaim, backfill",
        "tiers": [{"plugins": first}, {"plugins": second}],
    }


def extender_arguments(
    url: str, *, ignorable: bool = False, managed_resources: Sequence[str] = ()
) -> dict[str, Any]:
    return {
        "extender.urlPrefix": url.rstrip("/"),
        # A call that times out counts as failed, and a failed prioritize call can crash Volcano.
        "extender.httpTimeout": f"{TIMEOUT_SECONDS}s",
        "extender.ignorable": ignorable,
        **{f"extender.{verb}Verb": verb for verb in VERBS},
        **({"extender.managedResources": list(managed_resources)} if managed_resources else {}),
    }


def volcano_config(
    url: str, *, ignorable: bool = False, managed_resources: Sequence[str] = (), version: Version = LATEST
) -> dict[str, Any]:
    """What `moorage install volcano` makes of the stock tiers."""
    config = stock_config()
    arguments = extender_arguments(url, ignorable=ignorable, managed_resources=managed_resources)
    add_entries([tier["plugins"] for tier in config["tiers"]], arguments, version)
    return config
