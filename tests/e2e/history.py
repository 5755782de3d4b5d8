"""What happened to a namespace's pods, as a watch on the API server saw it."""

import time
from collections import Counter

from moorage_cli.sandbox.placements import is_active


class PodHistory:
    """Catches what a later listing would miss: a limit passed for a moment, or a pod that was replaced."""

    def __init__(self, group_of_node):
        self._group_of_node = group_of_node
        self.pods = {}  # The current ones, by UID.
        self.bound_at = {}  # Monotonic time, by pod name.
        self.removed = set()  # Names of pods that were deleted or evicted.
        self.peak = Counter()  # The most active pods that each group ever had.

    async def follow(self, events):
        async for event, pod in events:
            name, uid = pod["metadata"]["name"], pod["metadata"]["uid"]
            if event == "DELETED" or "deletionTimestamp" in pod["metadata"]:
                self.removed.add(name)
                self.pods.pop(uid, None)
                continue
            self.pods[uid] = pod
            if "nodeName" in pod["spec"] and name not in self.bound_at:
                self.bound_at[name] = time.monotonic()
                self.peak |= Counter(self.group_of(pod) for pod in self.active())

    def active(self, app=None):
        pods = filter(is_active, self.pods.values())
        return [pod for pod in pods if app in (None, pod["metadata"]["labels"]["app"])]

    def group_of(self, pod):
        return self._group_of_node.get(pod["spec"].get("nodeName"), "Pending")
