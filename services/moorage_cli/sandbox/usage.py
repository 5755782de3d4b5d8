"""What made-up nodes and pods use, sampled as metrics-server would sample it."""

import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from aiohttp import web

from moorage.cluster.metrics import MEASURED
from moorage.cluster.quantity import Quantity, Resources, add, parse_resources
from moorage.cluster.timestamp import timestamp, unix_time
from moorage_cli.sandbox.api_server import ApiServer
from moorage_cli.sandbox.client import Client, Object
from moorage_cli.sandbox.metrics_server import run_metrics_server


@dataclass
class MadeUpUsage:
    client: Client
    of_nodes: dict[str, Mapping[str, Quantity]] = field(default_factory=dict)
    """What each node uses beside its pods, by its name."""
    of_apps: dict[str, Mapping[str, Quantity]] = field(default_factory=dict)
    """What each running pod uses, by its label `app`."""
    window: int = 1
    lag: float = 0
    """How many seconds ago the samples were taken."""
    dropped: set[str] = field(default_factory=set)
    """The nodes whose scrape fails. They and their pods are left out."""
    is_down: bool = False

    async def samples(self, plural: str) -> list[Object]:
        if self.is_down:
            raise web.HTTPServiceUnavailable(text="service unavailable")
        at = int(time.time() - self.lag)
        times = {"timestamp": timestamp(at), "window": f"{self.window}s"}
        running = [
            (pod, at - unix_time(pod["status"]["startTime"]))
            for pod in await self.client.list("Pod")
            if pod["status"]["phase"] == "Running" and pod["spec"]["nodeName"] not in self.dropped
        ]
        if plural == "pods":
            return [
                {
                    "metadata": {key: pod["metadata"][key] for key in ("name", "namespace")},
                    **times,
                    "containers": [{"name": "main", "usage": as_quantities(self._of_pod(pod, age))}],
                }
                for pod, age in running
                if age >= self.window
            ]
        names = (node["metadata"]["name"] for node in await self.client.list("Node"))
        used = {name: parse_resources(self.of_nodes.get(name)) for name in names if name not in self.dropped}
        for pod, age in running:
            if age > 0 and (node := pod["spec"]["nodeName"]) in used:
                used[node] = add(used[node], self._of_pod(pod, age))
        return [
            {"metadata": {"name": name}, **times, "usage": as_quantities(each)} for name, each in used.items()
        ]

    def _of_pod(self, pod: Object, age: int) -> Resources:
        usage = parse_resources(self.of_apps.get(pod["metadata"].get("labels", {}).get("app", "")))
        return usage | {"cpu": usage.get("cpu", 0) * min(age, self.window) // self.window}


@asynccontextmanager
async def run_made_up_usage(server: ApiServer, client: Client) -> AsyncIterator[MadeUpUsage]:
    usage = MadeUpUsage(client)
    async with run_metrics_server(server, client, usage.samples):
        yield usage


def as_quantities(usage: Resources) -> dict[str, str]:
    cpu, memory = (usage.get(name, 0) for name in MEASURED)
    return {"cpu": f"{cpu * 10**6}n", "memory": str(memory)}
