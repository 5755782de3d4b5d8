"""Where Moorage's entries go in Volcano's tiers.

Entries of one plugin share their functions, and each has its own `enable` flags. So Moorage can be asked
about nodes in one place, and about victims in each tier that picks some.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import pairwise
from typing import Any

from moorage_cli.installer.volcano_plugins import (
    CONFORMANCE,
    EXTENDER,
    JOB_FLAG,
    QUOTA_PLUGINS,
    VICTIM_FLAGS,
    Plugin,
    refills,
    voters,
    votes_on_jobs,
    votes_on_victims,
)
from moorage_cli.installer.volcano_version import Version

Tier = list[Any]
"""A tier's plugins. The functions here change them in place."""

PLACEMENT_FLAGS = ("enablePredicate", "enableNodeOrder", "enabledOverused")
_FLAGS = (*PLACEMENT_FLAGS, JOB_FLAG, *VICTIM_FLAGS.values())


def add_entries(tiers: Sequence[Tier], arguments: Mapping[str, Any], version: Version) -> None:
    """Add Moorage to tiers that have no extender. There must be at least one tier."""
    main = next((tier for tier in tiers if _first(tier, _charges_queue) is not None), tiers[-1])
    # A tier that admits a job ends the vote, so Moorage votes in the first one that can.
    admitting = next((tier for tier in tiers if tier is main or any(map(votes_on_jobs, tier))), main)
    if admitting is not main:
        admitting.append(_entry([JOB_FLAG]))
    place = _first(main, _charges_queue)
    flags = [*PLACEMENT_FLAGS, JOB_FLAG] if admitting is main else PLACEMENT_FLAGS
    main.insert(len(main) if place is None else place, _entry(flags))
    for tier in tiers:
        _add_victim_entry(tier, version)
    # Only the last entry hears that a session has closed.
    last = [plugin for tier in tiers for plugin in tier if plugin["name"] == EXTENDER][-1]
    last["arguments"] = dict(arguments)


def remove_entries(tiers: Sequence[Tier], is_unwanted: Callable[[Plugin], bool]) -> None:
    for tier in tiers:
        for index in reversed(range(len(tier))):
            if tier[index]["name"] == EXTENDER and is_unwanted(tier[index]):
                del tier[index]


def restore_conformance(tiers: Sequence[Tier], original: Sequence[Tier]) -> None:
    """Undo the move of conformance, in each tier where it still stands right before Moorage's entry."""
    for tier in tiers:
        names = _names(tier)
        if (CONFORMANCE, EXTENDER) not in pairwise(names):
            continue
        # Tiers may have been added or removed since, so take the one that is most like this.
        candidates = (each for each in map(_names, original) if CONFORMANCE in each)
        before = max(candidates, key=lambda each: len(set(each) & set(names)), default=[CONFORMANCE])
        earlier = set(before[: before.index(CONFORMANCE)]) - {EXTENDER}
        now = names.index(CONFORMANCE)
        place = max((index for index, name in enumerate(names) if name in earlier), default=0)
        if place > now:
            tier.insert(place, tier.pop(now))


def _add_victim_entry(tier: Tier, version: Version) -> None:
    """Moorage votes only beside another voter. Alone, its list would override priorities and shares."""
    actions = [action for action in VICTIM_FLAGS if voters(tier, action, version)]
    if not actions:
        return

    def is_voter(plugin: Plugin) -> bool:
        return any(votes_on_victims(plugin, action, version) for action in actions)

    place = len(tier)
    conformance = _first(tier, lambda plugin: plugin["name"] == CONFORMANCE and is_voter(plugin))
    if conformance is not None and refills(version):
        # Moorage's list lies within conformance's. These two never leave an empty intersection
        # for the next voter to refill, so they go first.
        first = _first(tier, is_voter) or 0
        if first != conformance:
            tier.insert(first, tier.pop(conformance))
        place = first + 1
    tier.insert(place, _entry([VICTIM_FLAGS[action] for action in actions]))


def _entry(enabled: Collection[str]) -> dict[str, Any]:
    return {"name": EXTENDER, **{flag: False for flag in _FLAGS if flag not in enabled}}


def _charges_queue(plugin: Plugin) -> bool:
    return plugin["name"] in QUOTA_PLUGINS


def _first(tier: Tier, is_wanted: Callable[[Plugin], bool]) -> int | None:
    return next((index for index, plugin in enumerate(tier) if is_wanted(plugin)), None)


def _names(tier: Tier) -> list[str]:
    return [plugin["name"] for plugin in tier]
