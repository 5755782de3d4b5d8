"""The attributes of a NUMA zone: what the kubelet's decisions depend on, beyond amounts. Pure."""

from collections import Counter
from collections.abc import Mapping

import msgspec

from moorage.cluster.quantity import Resources
from moorage.features.topology import keys
from moorage.features.topology.report import Assignment
from moorage_agent.messages import Holdings
from moorage_agent.reading import Reading
from moorage_agent.sysfs import NumaNode


def attributes_of(node: NumaNode, reading: Reading) -> list[dict[str, str]]:
    known = [each.id for each in reading.nodes]
    distances = ",".join(f"{to}={distance}" for to, distance in node.distances.items() if to in known)
    has_threads = reading.threads_per_core > 1 and reading.pins("cpu")
    cores = ([cpu for cpu in core if cpu in reading.allocatable.cpus] for core in node.cores)
    shares = _memory_shares(reading.allocatable, reading.consumers)
    assignments = {
        consumer: Assignment(
            cpus=tuple(sorted(holdings.cpus & node.cpus)) if has_threads else (),
            memory=shares.get((consumer, node.id), {}),
        )
        for consumer, holdings in sorted(reading.consumers.items())
    }
    structured = {
        keys.CORES: list(filter(None, cores)) if has_threads else None,
        keys.ASSIGNMENTS: {who: what for who, what in assignments.items() if what.cpus or what.memory},
        keys.MEMORY_GROUP: _memory_group(node, reading.consumers),
    }
    values = {keys.DISTANCES: distances}
    values |= {name: msgspec.json.encode(value).decode() for name, value in structured.items() if value}
    return [{"name": name, "value": value} for name, value in values.items() if value]


def _memory_group(node: NumaNode, consumers: Mapping[str, Holdings]) -> tuple[int, ...]:
    """Under `best-effort` a block can land on one node of a group, which then counts as a single node."""
    affinities = {
        block.nodes for each in consumers.values() for block in each.memory if node.id in block.nodes
    }
    narrowest = min(sorted(affinities), key=len, default=())
    return narrowest if len(narrowest) > 1 else ()


def _memory_shares(
    allocatable: Holdings, consumers: Mapping[str, Holdings]
) -> dict[tuple[str, int], Resources]:
    """Each node's part of the memory of consumers with a block over several nodes, by consumer and node.

    The kubelet gives no split, but it fills a block's nodes in turn.
    """
    free = Counter({(block.nodes, block.resource): block.size for block in allocatable.memory})
    blocks = [(consumer, block) for consumer, each in sorted(consumers.items()) for block in each.memory]
    spanning = {consumer for consumer, block in blocks if len(block.nodes) > 1}
    shares: dict[tuple[str, int], Resources] = {}
    for consumer, block in sorted(blocks, key=lambda each: len(each[1].nodes)):
        missing = block.size
        for node in block.nodes:
            taken = min(missing, free[(node,), block.resource])
            free[(node,), block.resource] -= taken
            missing -= taken
            if consumer in spanning:
                share = shares.setdefault((consumer, node), {})
                share[block.resource] = share.get(block.resource, 0) + taken
    return shares
