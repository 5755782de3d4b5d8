"""The scenes of the demo. Each is a module with a `TITLE` and an `async def play(stage)`."""

from moorage_cli.demo.scenes import (
    gates,
    limits,
    load,
    local_storage,
    node_groups,
    numa,
    overcommit,
    queues,
    racks,
    weighted_spread,
)

SCENES = (
    weighted_spread,
    limits,
    gates,
    queues,
    node_groups,
    local_storage,
    numa,
    overcommit,
    load,
    racks,
)
