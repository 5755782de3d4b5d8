"""Helm, on the chart in k8s/."""

import asyncio
import json
import os
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec
import yaml

from moorage_cli.binaries import find_program
from moorage_cli.secrets.certificates import renewed
from moorage_cli.secrets.plan import Plan
from moorage_cli.secrets.run import PLAN_KEY, new_passwords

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

    def plan(self):
        return msgspec.json.decode(self["ConfigMap", "moorage-secrets"]["data"][PLAN_KEY], type=Plan)

    def with_secrets(self):
        """With those that the chart's Job would make."""
        plan, made = self.plan(), {}
        for holders in plan.authorities:
            group = renewed({each: {} for each in holders}, timedelta(days=plan.days), datetime.now(UTC))
            made |= {holder.secret: data for holder, data in group.items()}
        made |= {name: new_passwords(keys) for name, keys in plan.passwords.items()}
        return Rendered(
            self | {("Secret", name): {"data": msgspec.to_builtins(data)} for name, data in made.items()}
        )


async def render(values=None, *flags):
    text = await helm("template", "moorage", CHART, "--namespace=ours", *flags, values=values)
    objects = filter(None, yaml.load_all(text, yaml.CSafeLoader))
    return Rendered({(each["kind"], each["metadata"]["name"]): each for each in objects})
