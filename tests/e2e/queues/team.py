"""One test's namespace, with its policy and its Jobs on one path."""

import json
from collections import Counter
from dataclasses import dataclass

from moorage_cli.sandbox.run import Sandbox
from tests.e2e.gates.steps import gates_of
from tests.e2e.gates.test_pods import moorage
from tests.e2e.site import Site
from tests.queues import job, selecting
from tests.volcano import GPU, MODEL

STOCK = "stock"
HELD = ("queue limit", "quota", "first in line", "gives way", "budget")


@dataclass
class Team:
    site: Site
    path: str
    sandbox: Sandbox

    @property
    def scheduler(self):
        return STOCK if self.path == "Admission" else "default-scheduler"

    async def add_nodes(self, **gpus_by_model):
        """One node for each model. Gives their names."""
        return [
            name
            for model, gpus in gpus_by_model.items()
            for name in await self.site.add_nodes(
                labels={MODEL: model}, resources={GPU: str(gpus)}, **{model: 1}
            )
        ]

    async def limit(self, *limits):
        name = self.site.namespace
        namespaces = {"matchLabels": {"kubernetes.io/metadata.name": name}}
        await self.site.add_policy(
            selecting(*limits, name=name, enforceAt=self.path, namespaceSelector=namespaces)
        )

    async def status(self):
        return (await self.site.get("QueuePolicy", self.site.namespace))["status"]

    async def submit(self, name, size, **options):
        await self.site.create(job(name, size, schedulerName=self.scheduler, **options))

    def pods(self, app=None):
        return self.site.history.active(app)

    def state_of(self, pod):
        """Its node's model, or "held" if Moorage holds it in the way that this path should."""
        told = " ".join(each.get("message", "") for each in pod["status"].get("conditions", ()))
        is_held = gates_of(pod) if self.path == "Admission" else any(each in told for each in HELD)
        return (
            self.site.history.group_of(pod) if "nodeName" in pod["spec"] else "held" if is_held else "pending"
        )

    async def expect(self, **states):
        """`expect(first={"h100": 6}, second={"held": 6})` lists every app that has pods."""

        async def found():
            apps = {pod["metadata"]["labels"]["app"] for pod in self.pods()}
            return {app: dict(Counter(map(self.state_of, self.pods(app)))) for app in apps}

        await self.site.eventually(found, states, timeout=60)

    async def end(self, *pods, phase="Succeeded"):
        for name in (pod["metadata"]["name"] for pod in pods):

            async def read_phase(name=name):
                return (await self.site.get("Pod", name))["status"]["phase"]

            await self.site.eventually(read_phase, "Running")
            await self.site.patch("Pod", f"{name}/status", {"status": {"phase": phase}})

    async def ask(self, *arguments):
        return await moorage(*arguments, "--console-url", self.sandbox.moorage.urls["console"])

    async def explain(self, name):
        return json.loads(await self.ask("explain", f"{self.site.namespace}/{name}", "-o", "json"))
