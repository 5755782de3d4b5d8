"""Says what would make a pod fit. A remedy works only if it clears all of some node's obstacles."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set

from moorage.cluster.rejection import Rejection
from moorage.framework.attempt import SchedulingAttempt
from moorage.framework.engine import Engine

MAX_WAYS = 3

Obstacles = Mapping[str, Sequence[Rejection]]
"""All that the scheduler has against each node."""


def on_nearest_nodes(obstacles: Obstacles, nodes: Iterable[str]) -> list[tuple[str, str]]:
    """The nodes that take the fewest changes, one for each set of reasons, each with those changes."""
    alike: dict[tuple[str, ...], list[str]] = {}
    for node in nodes:
        if obstacles[node]:
            alike.setdefault(tuple(each.reason for each in obstacles[node]), []).append(node)

    def distance(node: str) -> tuple[int, float, str]:
        return len(obstacles[node]), sum(each.short_by for each in obstacles[node]), node

    nearest = sorted((min(each, key=distance) for each in alike.values()), key=distance)
    fewest = [node for node in nearest if len(obstacles[node]) == len(obstacles[nearest[0]])]
    return [
        (node, f"To use {node}, {'; and '.join(each.remedy for each in obstacles[node])}.")
        for node in fewest[:MAX_WAYS]
    ]


def of_policies(attempt: SchedulingAttempt, engine: Engine, nodes: Set[str]) -> list[str]:
    """What would make Moorage accept one of these nodes. Where several policies reject it, that takes all."""
    needed: dict[str, list[str]] = {node: [] for node in nodes}
    general = {policy.name: policy.remedy for policy in engine.policies}
    for name, alone in engine.apart(attempt.pod, attempt.cluster).items():
        for _, node, rejection in alone.filter(nodes, holds=()).details():
            needed[node].append(rejection.remedy or general[name] or f"Meet the policy {name}: {rejection}.")
    ways = Counter(tuple(needed[node]) for node in sorted(needed) if needed[node])
    fewest = min(map(len, ways), default=0)
    return [" Also: ".join(way) for way, _ in ways.most_common() if len(way) == fewest][:MAX_WAYS]
