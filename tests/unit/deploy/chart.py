"""Helm, on the chart in k8s/."""

import asyncio
import json
import os
import tempfile
from pathlib import Path

import yaml

from moorage_cli.binaries import find_program

CHART = Path(__file__).parents[3] / "k8s"
SCHEDULER_IMAGE = {"schedulerImage": "kube-scheduler:v1.34.3"}
# Between them, these two turn on all that there is.
WITH_TLS = SCHEDULER_IMAGE | {
    "staticPod": {"enabled": True, "replaceOpenLocal": True, "kubernetesVersion": "1.34"},
    "secondScheduler": {"enabled": True},
    "controlPlaneNodes": ["cp-1", "cp-2"],
    "bootstrapScheduler": {"enabled": True},
    "redis": {"tls": {"enabled": True}},
    "agent": {"enabled": True},
    "webhook": {"enabled": True},
    "serviceMonitor": {"enabled": True},
}
WITH_VOLCANO = {
    "volcano": {"enabled": True, "replace": True},
    "openLocal": {"enabled": True},
    "agent": {"enabled": True, "extraArgs": ["--kubelet-url=https://$(NODE_IP):10250"]},
    "redis": {
        "url": "rediss+sentinel://a,b/main",
        "passwordSecret": "passwords",
        "tls": {"existingSecret": "certificates", "clientCertificate": True},
    },
}


class HelmError(Exception):
    pass


async def helm(*arguments, values=None, server=None):
    """It never sees the user's kubeconfig. HELM_VERSION picks another major version."""
    with tempfile.TemporaryDirectory() as home:
        process = await asyncio.create_subprocess_exec(
            await find_program("helm", os.environ.get("HELM_VERSION")),
            *arguments,
            *(["--values=-"] if values else []),
            env={"HOME": home, "KUBECONFIG": str(server.kubeconfig if server else os.devnull)},
            **dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE),
        )
        try:
            output, errors = await process.communicate(json.dumps(values).encode())
        finally:
            if process.returncode is None:
                process.kill()
    if process.returncode:
        raise HelmError(errors.decode())
    return output.decode()


class Rendered(dict):
    """Objects by kind and name. The release is `moorage`, in the namespace `ours`."""

    def of_kind(self, *kinds):
        return [each for (kind, _), each in self.items() if kind in kinds]

    def pods(self):
        """Each pod's spec, by the name of its workload."""
        workloads = self.of_kind("Deployment", "DaemonSet", "Job")
        return {each["metadata"]["name"]: each["spec"]["template"]["spec"] for each in workloads}


async def render(values=None, *flags):
    text = await helm("template", "moorage", CHART, "--namespace=ours", *flags, values=values)
    objects = filter(None, yaml.load_all(text, yaml.CSafeLoader))
    return Rendered({(each["kind"], each["metadata"]["name"]): each for each in objects})
