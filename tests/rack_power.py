"""The plugin that docs/plugins.md shows for a limit per rack."""

from moorage import NodePolicy, Rejection


class RackPower(NodePolicy[int]):
    def demand(self, pod, cluster):
        return int(pod.annotations.get("example.com/watts", 0)) or None

    def usage(self, demand, node):
        return {node.labels["example.com/rack"]: demand}

    def filter(self, demand, node):
        used = node.used[node.labels["example.com/rack"]]
        if used + demand > 1000:
            return Rejection("the node's rack has too little power", f"needs {demand} W, {used} W is in use")
        return None
