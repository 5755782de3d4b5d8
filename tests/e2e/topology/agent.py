"""An agent as the API server shows it, and the rights that it needs."""

import json
from dataclasses import dataclass

import aiohttp

from moorage.features.topology import keys
from moorage.kube.api import ApiError
from moorage_cli.waiting import wait_until
from tests.e2e.builders import manifest
from tests.e2e.site import Site

REPORTS = {"apiGroups": ["node.katalyst.kubewharf.io"]}
AGENT_RULES = [
    {"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]},
    {"apiGroups": [""], "resources": ["nodes"], "verbs": ["get"]},
    REPORTS | {"resources": ["customnoderesources"], "verbs": ["get", "create", "patch"]},
    REPORTS | {"resources": ["customnoderesources/status"], "verbs": ["patch"]},
]


@dataclass
class Agent:
    site: Site
    node: str
    port: int

    async def report(self):
        try:
            return await self.site.get("CustomNodeResource", self.node)
        except ApiError:
            return {"metadata": {}}

    async def annotation(self, key):
        return (await self.report())["metadata"].get("annotations", {}).get(key)

    async def zones(self):
        sockets = (await self.report()).get("status", {}).get("topologyZone", [])
        return [zone for socket in sockets for zone in socket["children"]]

    async def consumers(self):
        return sorted(each["consumer"] for zone in await self.zones() for each in zone.get("allocations", ()))

    async def is_current(self):
        return await self.annotation(keys.HEARTBEAT) and not await self.annotation(keys.REPORT_ERROR)

    async def complains_of(self, cause):
        async def complains():
            return cause in (await self.annotation(keys.REPORT_ERROR) or "")

        await wait_until(complains, f"the agent to say {cause!r}")

    async def readiness(self):
        async with aiohttp.request("GET", f"http://127.0.0.1:{self.port}/readyz") as response:
            return response.status, await response.text()


async def grant(site, server, directory, rules):
    """Write agent.kubeconfig and agent.token, for a service account with these rights alone."""
    rbac, name = "rbac.authorization.k8s.io/v1", f"agent-{site.namespace}"
    account = {"kind": "ServiceAccount", "name": name, "namespace": site.namespace}
    await site.create(
        manifest("v1", "ServiceAccount", name),
        manifest(rbac, "ClusterRole", name, rules=rules),
        manifest(
            rbac,
            "ClusterRoleBinding",
            name,
            subjects=[account],
            roleRef={"kind": "ClusterRole", "name": name},
        ),
    )
    path = f"/api/v1/namespaces/{site.namespace}/serviceaccounts/{name}/token"
    kubeconfig = json.loads(server.kubeconfig.read_text())
    kubeconfig["users"][0]["user"] = (await site.client.request("POST", path, json={}))["status"]
    (directory / "agent.kubeconfig").write_text(json.dumps(kubeconfig))
    (directory / "agent.token").write_text(kubeconfig["users"][0]["user"]["token"])
