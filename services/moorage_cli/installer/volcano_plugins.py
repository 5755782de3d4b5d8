"""What each of Volcano's plugins votes on, and how a tier combines the votes on victims.

Each voter lists the pods that it would let go. A tier intersects the lists in order, and the first tier
with a result decides. An empty result is no veto, so Moorage must vote in every tier that picks victims.
The versions differ in what follows an empty intersection:

- From v1.11 the next voter's list replaces it. So a third voter can undo the first two.
- Up to v1.10 it is final. So is a tier whose first voter listed a pod: no later tier can find a victim.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from moorage_cli.installer.volcano_version import Version

Plugin = Mapping[str, Any]

EXTENDER = "extender"
CONFORMANCE = "conformance"
VICTIM_FLAGS = {"preempt": "enablePreemptable", "reclaim": "enableReclaimable"}
"""The actions that ask plugins about victims, each with the flag that turns a plugin's vote off."""
JOB_FLAG = "enableJobEnqueued"

# These charge a job to its queue as they vote, even if Moorage then holds it.
QUOTA_PLUGINS = ("proportion", "capacity")
ADMITTING_PLUGINS = (*QUOTA_PLUGINS, "overcommit", "resourcequota", "sla")

_VOTERS = {
    "preempt": {EXTENDER, CONFORMANCE, "gang", "pdb", "cdp", "drf", "priority", "tdm"},
    "reclaim": {EXTENDER, CONFORMANCE, "gang", "pdb", "cdp", "drf", *QUOTA_PLUGINS},
}
KNOWN_PLUGINS = frozenset().union(
    *_VOTERS.values(),
    ADMITTING_PLUGINS,
    ("predicates", "nodeorder", "binpack", "deviceshare", "nodegroup", "usage", "rescheduling"),
    ("numa-aware", "task-topology", "network-topology-aware", "resource-strategy-fit"),
)


def refills(version: Version) -> bool:
    """Whether the next voter's list replaces an empty intersection."""
    return version >= (1, 11)


def is_enabled(plugin: Plugin, flag: str, *, default: bool = True) -> bool:
    """Volcano reads YAML 1.1, where `no` and `off` are false too."""
    value = plugin.get(flag)
    return default if value is None else bool(value) and str(value).lower() not in ("n", "no", "off")


def votes_on_victims(plugin: Plugin, action: str, version: Version) -> bool:
    if plugin["name"] not in _VOTERS[action] or not is_enabled(plugin, VICTIM_FLAGS[action]):
        return False
    if action == "reclaim" and plugin["name"] == "drf":
        return is_enabled(plugin, "enableHierarchy", default=False)
    if action == "reclaim" and plugin["name"] == "cdp":
        return version >= (1, 12)
    return True


def voters(plugins: Sequence[Plugin], action: str, version: Version) -> list[str]:
    """The names of a tier's plugins that vote on victims in this action, in order."""
    return [plugin["name"] for plugin in plugins if votes_on_victims(plugin, action, version)]


def votes_on_jobs(plugin: Plugin, names: Sequence[str] = ADMITTING_PLUGINS) -> bool:
    """Whether it is one of these plugins, with its vote on enqueueing turned on."""
    return plugin["name"] in names and is_enabled(plugin, JOB_FLAG)
