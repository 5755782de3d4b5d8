"""Where the scheduler would let a pod go now, for a pod whose affinity or topology spread limits that."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from moorage.cluster.node import Node
from moorage.cluster.pod import Pod
from moorage.cluster.pod_rules import HOSTNAME
from moorage.features.spread.demand import SpreadDemand
from moorage.features.spread.layout import Layout
from moorage.features.spread.usable import exclusive_keys
from moorage.framework.neighbours import Neighbours
from moorage.framework.policy import NodeView
from moorage.framework.quota import GroupCounts
from moorage.framework.room import Needs

MAX_ZONES = 100
"""No layout is planned over more values of a topology key than this."""


class Openings:
    def __init__(self, demand: SpreadDemand, pod: Pod, counts: GroupCounts, neighbours: Neighbours) -> None:
        self._demand, self._pod, self._counts, self._neighbours = demand, pod, counts, neighbours
        self._needs = Needs.of(pod, counts.cluster)
        self._assume_pods_in_flight()

    def is_open(self, subgroup: str) -> bool:
        """Whether some node of the subgroup has room, and the pod's rules let it go there."""
        return any(self._open_nodes(subgroup))

    def has_room(self, subgroup: str) -> bool:
        """Whether some node of the subgroup has room, whatever the pod's rules say."""
        return any(self._copies(node, 1) for node in self._nodes(subgroup))

    def pods_in_zone(self, subgroup: str) -> int:
        return self._zone_counts[0].get(self._demand.zone_of(subgroup), 0)

    def planned(self, subgroups: Sequence[str], deficits: Mapping[str, int], pods: int) -> list[str]:
        """The subgroups that keep the best layout within reach for the `pods` still to be placed."""
        counts, max_skew, floor_is_zero = self._zone_counts
        if not 0 < len(counts) <= MAX_ZONES:
            return list(subgroups)
        cells = {
            subgroup: (self._demand.group_of(subgroup), self._demand.zone_of(subgroup))
            for subgroup in subgroups
        }
        room = {cell: self._room(subgroup, deficits[cell[0]], pods) for subgroup, cell in cells.items()}
        best = Layout(pods, deficits, room, counts, max_skew, floor_is_zero).best_cells()
        return [subgroup for subgroup in subgroups if cells[subgroup] in best]

    @cached_property
    def _zone_counts(self) -> tuple[Mapping[str, int], int, bool]:
        """A `Layout`'s counts, its skew, and whether its floor is zero."""
        key = self._demand.zone_key
        if key and key in exclusive_keys(self._pod):  # A zone that is taken shows as having no room.
            return dict.fromkeys(map(self._demand.zone_of, self._counts.groups), 0), 1, True
        for each in self._neighbours.spread:
            if each.constraint.term.topology_key == key and each.counts_itself:
                counts = {zone: each.counts[zone] for zone in sorted(each.domains)}
                return counts, each.constraint.max_skew, not each.has_enough_domains
        return {}, 0, False

    def _room(self, subgroup: str, most: int, pods: int) -> int:
        """How many more replicas the subgroup can take, up to `most`."""
        per_node = 1 if {None, HOSTNAME} & set(exclusive_keys(self._pod)) and not self._pod.gated else most
        by_host = [
            (each, (each.counts.total() + pods - 1) // len(each.domains) + each.constraint.max_skew)
            for each in self._neighbours.spread
            if each.constraint.term.topology_key == HOSTNAME and each.counts_itself and each.domains
        ]
        room = 0
        for node in self._nodes(subgroup):
            if self._neighbours.conflict(node) is None:
                limits = (limit - each.counts[node.labels.get(HOSTNAME, "")] for each, limit in by_host)
                room += self._copies(node, min([per_node, *limits]))
                if room >= most:
                    return most
        return room

    def _assume_pods_in_flight(self) -> None:
        """A hold names a subgroup and seldom a node. Any open node of the subgroup gives the same counts."""
        nodes, remaining = self._counts.cluster.nodes, dict[str, Iterator[Node]]()
        for other, subgroups in self._counts.in_flight:
            node = nodes.get(self._counts.assumed_node(other.uid))
            if node is None and len(subgroups) == 1 and self._neighbours.minds(other):
                subgroup = subgroups[0]
                node = next(remaining.get(subgroup, iter(())), None)
                if node is None:
                    remaining[subgroup] = self._open_nodes(subgroup)
                    node = next(remaining[subgroup], None) or next(self._nodes_or_stand_ins(subgroup), None)
            if node:
                self._neighbours.add(other, node)

    def _open_nodes(self, subgroup: str) -> Iterator[Node]:
        permitted = (node for node in self._nodes(subgroup) if self._neighbours.obstacle(node) is None)
        return (node for node in permitted if self._copies(node, 1))

    def _nodes(self, subgroup: str) -> Iterator[Node]:
        return map(self._counts.cluster.nodes.__getitem__, self._counts.nodes_of(subgroup))

    def _nodes_or_stand_ins(self, subgroup: str) -> Iterator[Node]:
        """A subgroup with no node yet is represented by another group's nodes in the same zone."""
        zone, counts = self._demand.zone_of(subgroup), self._counts
        alike = (each for each in counts.groups if zone and self._demand.zone_of(each) == zone)
        found = next((each for each in (subgroup, *alike) if any(counts.nodes_of(each))), subgroup)
        return map(counts.cluster.nodes.__getitem__, counts.nodes_of(found))

    def _group_of(self, node: Node) -> str:
        return self._demand.group_of(self._counts.group_of.get(node.name) or "")

    def _copies(self, node: Node, most: int) -> int:
        victims = self._counts.without - {self._pod.uid} if not self._pod.node else self._counts.without
        needs = self._needs.tolerating(self._demand.plan.tolerations(self._group_of(node)))
        return needs.copies_that_fit(NodeView(node, self._counts.cluster, without=victims), most)


class OpeningsAfterScaleUp(Openings):
    """The same if every subgroup could grow at will, as a pinned pod makes it do."""

    def _nodes(self, subgroup: str) -> Iterator[Node]:
        return self._nodes_or_stand_ins(subgroup)

    def _copies(self, node: Node, most: int) -> int:
        return 0 if self._needs.mismatch(node.name, node.labels) else max(0, most)
