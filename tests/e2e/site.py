"""One test's share of the sandbox, and the things that tests do in it."""

import asyncio
from collections import Counter
from contextlib import asynccontextmanager, suppress

from moorage_cli.errors import WaitTimeoutError
from moorage_cli.sandbox.nodes import made_up_node
from moorage_cli.sandbox.placements import count_placements, have_deletion_costs, why_unschedulable
from moorage_cli.sandbox.policies import wait_until_observed
from moorage_cli.waiting import wait_until
from tests.e2e.builders import GROUP
from tests.e2e.history import PodHistory


class Site:
    def __init__(self, client, namespace):
        self.client = client
        self.namespace = namespace
        self._group_of_node = {}
        self.history = PodHistory(self._group_of_node)

    async def add_nodes(self, *, room=110, labels=None, resources=None, **counts):
        """`add_nodes(a=2, b=1)` adds two nodes to group a and one to b, each with `room` for so many pods."""
        nodes = []
        for group, count in counts.items():
            for _ in range(count):
                name = f"{self.namespace}-{group}-{len(self._group_of_node):03}"
                self._group_of_node[name] = group
                nodes.append(
                    made_up_node(
                        name, {GROUP: group, **(labels or {})}, {"pods": str(room), **(resources or {})}
                    )
                )
        await self.client.create_all(nodes)
        return [node["metadata"]["name"] for node in nodes]

    async def create(self, *manifests):
        await self.client.create_all(manifests, self.namespace)

    async def add_policy(self, policy):
        """Create a policy, and return its status once Moorage has seen it."""
        return await wait_until_observed(self.client, await self.client.create(policy, self.namespace))

    async def get(self, kind, name):
        return await self.client.get(kind, name, self.namespace)

    async def patch(self, kind, name, changes):
        return await self.client.patch(kind, name, changes, self.namespace)

    async def scale(self, replicas, app="web"):
        await self.patch("Deployment", app, {"spec": {"replicas": replicas}})

    async def expect(self, app="web", *, timeout=60, **expected):
        """`expect(a=2, Pending=1)` waits until the app's pods are there, and fails if they never are."""

        async def watched():
            return Counter(map(self.history.group_of, self.history.active(app)))

        with suppress(WaitTimeoutError):
            await self._until_equal(watched, expected, timeout)
        listed = await count_placements(self.client, self.namespace, GROUP, labels=f"app={app}")
        assert listed == expected, f"{listed} is not {expected}; pods wait for: {self.reasons(app)}"

    async def eventually(self, read, expected, timeout=30):
        """Wait until `await read()` gives `expected`, and fail with its last result if it never does."""
        with suppress(WaitTimeoutError):
            await self._until_equal(read, expected, timeout)
        actual = await read()
        assert actual == expected, f"{actual} is not {expected}"

    async def rejected_pods(self, count, app="web"):
        """Wait until the scheduler has given up on so many pods, and return their names and messages."""

        async def rejected():
            return len(self._rejections(app))

        await self.eventually(rejected, count)
        return self._rejections(app)

    def reasons(self, app="web"):
        return set(self._rejections(app).values())

    async def wait_for_deletion_costs(self, app="web"):
        async def are_set():
            return await have_deletion_costs(self.client, self.namespace, labels=f"app={app}")

        await wait_until(are_set, "deletion costs", interval=0.25)

    async def roll_out(self, app="web", timeout=90):
        """Change a Deployment's pod template, and wait until only new, ready pods are left."""
        changed = await self.patch(
            "Deployment", app, {"spec": {"template": {"metadata": {"labels": {"version": "next"}}}}}
        )
        replicas = changed["spec"]["replicas"]
        wanted = {"observedGeneration": changed["metadata"]["generation"]}
        wanted |= dict.fromkeys(["replicas", "updatedReplicas", "availableReplicas"], replicas)

        async def progress():
            status = (await self.get("Deployment", app))["status"]
            return {key: status.get(key) for key in wanted}

        try:
            await self.eventually(progress, wanted, timeout)
        except AssertionError as error:
            raise AssertionError(f"the rollout hangs; pods wait for: {self.reasons(app)}") from error

    def _rejections(self, app):
        messages = {pod["metadata"]["name"]: why_unschedulable(pod) for pod in self.history.active(app)}
        return {name: message for name, message in messages.items() if message}

    async def _until_equal(self, read, expected, timeout):
        async def is_equal():
            return await read() == expected

        await wait_until(is_equal, str(expected), timeout=timeout, interval=0.05)


@asynccontextmanager
async def open_site(client, namespace):
    site = Site(client, namespace)
    await client.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})
    following = asyncio.create_task(site.history.follow(client.watch("Pod", namespace)))
    try:
        yield site
    finally:
        following.cancel()
        await _clear(client, namespace)
        with suppress(asyncio.CancelledError):
            await following  # Raises if the watch broke, and so left a gap in the history.


async def _clear(client, namespace):
    """Remove pods and nodes now. The namespace controller would start on them during the next test."""
    await client.delete("Namespace", namespace)  # From here on, no controller can replace a pod.
    at_once = {"gracePeriodSeconds": 0}
    await client.request("DELETE", f"/api/v1/namespaces/{namespace}/pods", json=at_once)
    await client.delete_all("Node")
    await client.delete_all("NodeGroup", "default")
