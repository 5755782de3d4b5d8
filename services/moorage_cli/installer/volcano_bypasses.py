"""Finds where a volcano-scheduler.conf bypasses Moorage, or lets its vote override other plugins."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from moorage_cli.installer.document import Document
from moorage_cli.installer.volcano_conf import actions_of, extender_entries, tiers_of
from moorage_cli.installer.volcano_layout import PLACEMENT_FLAGS, Tier
from moorage_cli.installer.volcano_plugins import (
    CONFORMANCE,
    EXTENDER,
    JOB_FLAG,
    KNOWN_PLUGINS,
    QUOTA_PLUGINS,
    VICTIM_FLAGS,
    is_enabled,
    refills,
    voters,
    votes_on_jobs,
)
from moorage_cli.installer.volcano_version import LATEST, Version

REINSTALL = "Run `moorage install volcano --url URL`."


@dataclass(frozen=True)
class Bypass:
    problem: str
    fix: str = REINSTALL
    evicts_wrongly: bool = False
    """Whether the wrong pods can be evicted. A job that is admitted unasked still meets its limits later."""


def bypasses(conf: Document, version: Version = LATEST) -> list[Bypass]:
    """The ways in which a configuration that has the extender lets Volcano get around it."""
    actions, tiers = actions_of(conf), tiers_of(conf)
    found = list(_admission(actions, tiers))
    for flag in (*PLACEMENT_FLAGS, JOB_FLAG):
        if not any(is_enabled(entry, flag) for entry in extender_entries(conf)):
            found.append(Bypass(f"every entry of the extender has {flag}: false"))
    for action in VICTIM_FLAGS:
        if action in actions:
            found += _victims(tiers, action, version)
    for action in ("preempt", "reclaim"):
        if f"gang{action}" in actions:
            problem = f"the action gang{action} never asks an extender, so it evicts protected pods"
            found.append(Bypass(problem, f"Use {action} instead.", evicts_wrongly=True))
    return found


def _admission(actions: Sequence[str], tiers: Sequence[Tier]) -> Iterator[Bypass]:
    if actions[0] != "enqueue":
        yield Bypass("enqueue is not the first action, so jobs can start unasked", "Put it first.")
    for tier in tiers:
        own = next((index for index, each in enumerate(tier) if votes_on_jobs(each, [EXTENDER])), None)
        if own is not None:
            if names := [each["name"] for each in tier[:own] if votes_on_jobs(each, QUOTA_PLUGINS)]:
                yield Bypass(f"{', '.join(names)} charges its queue for jobs that Moorage then holds")
            return
        if names := [each["name"] for each in tier if votes_on_jobs(each)]:
            yield Bypass(f"an earlier tier ({', '.join(names)}) admits jobs before Moorage is asked")


def _victims(tiers: Sequence[Tier], action: str, version: Version) -> Iterator[Bypass]:
    flag = VICTIM_FLAGS[action]
    for number, tier in enumerate(tiers, 1):
        names = voters(tier, action, version)
        stock = [name for name in names if name != EXTENDER]
        others = [name for name in stock if name != CONFORMANCE]
        problem, fix = "", REINSTALL
        if names and not stock:
            problem = "Moorage votes alone, so its list overrides priorities and queues' shares"
        elif refills(version) and len(others) > 1:
            problem = (
                f"{' and '.join(others)} each pick victims. From v1.11, when two votes have no pod "
                "in common, Volcano takes the next vote as it is. So in any order, either protected pods "
                "are evicted, or Moorage's vote overrides these plugins"
            )
            fix = f"Set {flag}: false on all but one of them."
        elif stock and EXTENDER not in names:
            problem = f"Moorage is not asked beside {', '.join(stock)}, so protected pods are evicted"
        elif refills(version) and len(names) > 2 and others and names[-1] != others[0]:
            problem = f"{names[-1]} votes last, so its list can override {' and '.join(names[:-1])}"
        elif not refills(version) and _hides_later_tiers(names, tiers[number:], action, version):
            problem = "Moorage votes before gang, so up to v1.10 no whole gang can be evicted"
        if problem:
            yield Bypass(f"in {action}, in tier {number}, {problem}", fix, evicts_wrongly=True)
        for plugin in tier:
            if plugin["name"] not in KNOWN_PLUGINS and is_enabled(plugin, flag):
                yield Bypass(
                    f"in {action}, in tier {number}, the unknown plugin {plugin['name']} may pick victims",
                    f"If it picks none, say so with {flag}: false.",
                    evicts_wrongly=True,
                )


def _hides_later_tiers(names: Sequence[str], later: Sequence[Tier], action: str, version: Version) -> bool:
    """Gang lists no pod of a whole gang. Up to v1.10, a later tier can pick one only if gang voted first."""
    votes_before_gang = "gang" in names and EXTENDER in names[: names.index("gang")]
    return votes_before_gang and any(voters(tier, action, version) for tier in later)
