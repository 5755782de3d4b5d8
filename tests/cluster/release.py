"""A release of the chart on the real node."""

import shutil
import time
from pathlib import Path

from moorage_cli.installer.health import wait_until_healthy
from moorage_cli.waiting import wait_until
from tests.cluster.kubeadm import DIRECTORY
from tests.kubelet.node import NODE
from tests.unit.deploy.chart import CHART, helm

NAMESPACE = "moorage-system"
SCHEDULER_HEALTH = "https://127.0.0.1:10259/readyz"
HERE = {
    "image": {"tag": "current", "pullPolicy": "Never"},
    "pods": {"nodeSelector": {"kubernetes.io/hostname": NODE}},
}
SMALL = f"--values={CHART}/values-small.yaml"


def node_files():
    return {
        path: path.read_bytes() for path in DIRECTORY.rglob("*") if path.is_file() and "tmp" not in path.parts
    }


class Release:
    def __init__(self, server, client):
        self.server, self.client = server, client

    async def helm(self, *arguments, values=None):
        return await helm(
            *arguments, f"--namespace={NAMESPACE}", "--timeout=10m", values=values, server=self.server
        )

    async def upgrade(self, *flags, chart=CHART, **values):
        arguments = "upgrade", "--install", "--create-namespace", "moorage", chart, *flags
        await self.helm(*arguments, values=HERE | values)

    async def rolled_out(self):
        async def is_done():
            return all(
                each["status"].get("observedGeneration") == each["metadata"]["generation"]
                and {each["status"].get(key) for key in ("replicas", "updatedReplicas", "readyReplicas")}
                == {each["spec"]["replicas"]}
                for each in await self.client.list("Deployment", NAMESPACE)
            )

        await wait_until(is_done, "every Deployment to be ready", timeout=300, interval=1)

    async def pods(self, component, namespace=NAMESPACE):
        return await self.client.list("Pod", namespace, labels=f"app.kubernetes.io/component={component}")

    async def save_logs(self):
        kept = self.server.directory / f"pods-{time.strftime('%H%M%S')}"
        shutil.copytree(Path("/var/log/pods"), kept, ignore_dangling_symlinks=True)
        print(f"The pods' logs are in {kept}, and the other programs' beside it")

    async def remove(self):
        """Whatever the test has left. The CRDs go too, so that the next test starts as a new user does."""
        await self.helm("uninstall", "moorage", "--ignore-not-found")
        for each in await self.client.list("CustomResourceDefinition"):
            await self.client.delete("CustomResourceDefinition", each["metadata"]["name"])
        for each in await self.client.list("Secret", NAMESPACE):
            if "helm.sh/resource-policy" in each["metadata"].get("annotations", {}):  # Made by 0.1.0.
                await self.client.delete("Secret", each["metadata"]["name"], NAMESPACE)

        async def is_gone():
            kinds = (("CustomResourceDefinition", None), ("Pod", NAMESPACE), ("Secret", NAMESPACE))
            return not any([await self.client.list(*each) for each in kinds])

        await self.client.delete_all("Job", NAMESPACE)
        await self.client.delete_all("Pod", NAMESPACE)
        await wait_until(is_gone, "the release to be gone", timeout=120, interval=1)
        assert not await wait_until_healthy(SCHEDULER_HEALTH, 120)
