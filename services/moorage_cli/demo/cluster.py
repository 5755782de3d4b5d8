"""The made-up nodes that all scenes share. A scene that needs special nodes adds its own."""

from itertools import product

from moorage_cli.sandbox.nodes import made_up_node

ZONE = "topology.kubernetes.io/zone"
CAPACITY = "capacity"

NODES = [
    made_up_node(f"{zone}-{capacity}-{number}", {ZONE: zone, CAPACITY: capacity})
    for zone, capacity, number in product(("zone-a", "zone-b", "zone-c"), ("on-demand", "spot"), (1, 2))
]
