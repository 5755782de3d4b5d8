"""Which of a node's device classes TopoLVM uses for a storage class that names none.

Only the node's annotations tell: TopoLVM writes each device class's free bytes there, and the default
one's a second time, in one update.
"""

from moorage.model.cluster import Cluster
from moorage.model.node import Node
from moorage.model.storage.grants import BASELINES, baseline_key
from moorage.model.storage.objects import TOPOLVM_DRIVERS, backing_of

DEFAULT_CLASS = "00default"


def default_backings(node: Node, cluster: Cluster) -> dict[str, str]:
    """From the backing of the unnamed device class to that of the same one by name."""
    found = {}
    for driver in TOPOLVM_DRIVERS:
        prefix = f"capacity.{driver}/"
        if (free := node.annotations.get(prefix + DEFAULT_CLASS)) is None:
            continue
        alike = [
            backing_of(driver, key.removeprefix(prefix))
            for key, value in sorted(node.annotations.items())
            if key.startswith(prefix) and key != prefix + DEFAULT_CLASS and value == free
        ]
        if alike:
            # Two can have the same free space by chance. A pool's history must not change hands then.
            found[backing_of(driver, "")] = max(alike, key=lambda each: _was_default(node, each, cluster))
    return found


def _was_default(node: Node, backing: str, cluster: Cluster) -> bool:
    baseline = cluster.all(BASELINES).get(baseline_key(node.name, "CSI", backing))
    return baseline is not None and baseline.is_default
