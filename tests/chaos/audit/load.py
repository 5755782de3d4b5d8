"""Ceilings of load, and limits per rack.

A trial's pods really use what Moorage estimates for them. So a node's true load is what Moorage should
find, whichever of its pods the sample shows.
"""

import re
from collections import Counter

from tests.chaos.audit.listing import labels, node_of, number, selects

OTHER_USE = "example.com/other-cpus"
"""A node's annotation: what it uses beside its pods."""


def ceiling(listing, placed):
    for name, policy in listing["loadpolicies"].items():
        used = Counter()
        for pod, node in placed:
            if selects(policy["spec"]["podSelector"], pod) and selects(policy["spec"]["nodeSelector"], node):
                used[node_of(pod)] += 0.85 * number(
                    pod["spec"]["containers"][0]["resources"]["limits"]["cpu"]
                )
        for node, cpus in used.items():
            metadata, status = (listing["nodes"][node][part] for part in ("metadata", "status"))
            percent = (
                100
                * (cpus + number(metadata["annotations"][OTHER_USE]))
                / number(status["allocatable"]["cpu"])
            )
            if round(percent) > policy["spec"]["ceilings"]["cpu"]:
                yield f"{name} has {node} at {percent:.0f}%"


def rack(listing, placed):
    for name, rule in listing["placementrules"].items():
        if limit := rule["spec"].get("limit"):
            (key,), used = (
                re.fullmatch(r'int\(pod\.annotations\["(.+)"\]\)', limit["amount"]).groups(),
                Counter(),
            )
            for pod, node in placed:
                if selects(rule["spec"]["podSelector"], pod):
                    used[labels(node).get(limit["topologyKey"])] += int(pod["metadata"]["annotations"][key])
            for value, amount in used.items():
                if value is None or amount > limit["max"]:
                    yield f"{name} has {amount} in the rack {value}"
