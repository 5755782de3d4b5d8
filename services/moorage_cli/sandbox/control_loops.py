"""kube-controller-manager and kube-scheduler, run against the sandbox's API server."""

import json
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import replace
from functools import partial

from moorage_cli.ports import LOOPBACK, free_port
from moorage_cli.processes import serving
from moorage_cli.sandbox.api_server import ApiServer, answers, component
from moorage_cli.scheduler_config import DEFAULT_SCHEDULER, SchedulerSettings, kube_scheduler_config

# The defaults, 20 and 50 a second, would turn every burst into a trickle.
REQUESTS_PER_SECOND = 2000

# Not node-lifecycle: it would find that no kubelet reports, and taint every node.
_CONTROLLERS = (
    "daemonset",
    "deployment",
    "disruption",
    "ephemeral-volume",
    "garbage-collector",
    "job",
    "namespace",
    "persistentvolume-binder",
    "persistentvolume-protection",
    "persistentvolumeclaim-protection",
    "pod-garbage-collector",
    "replicaset",
    "statefulset",
)


@asynccontextmanager
async def run_controller_manager(server: ApiServer) -> AsyncIterator[None]:
    flags = {
        "kubeconfig": server.kubeconfig,
        "controllers": ",".join(f"{name}-controller" for name in _CONTROLLERS),
        "kube-api-qps": REQUESTS_PER_SECOND,
        "kube-api-burst": REQUESTS_PER_SECOND,
        # The default is a directory under /usr, which the program creates if it can.
        "flex-volume-plugin-dir": server.directory / "volume-plugins",
    }
    async with _run("kube-controller-manager", server, flags, "/healthz"):
        yield


@asynccontextmanager
async def run_scheduler(
    server: ApiServer, gateway_url: str, settings: SchedulerSettings
) -> AsyncIterator[None]:
    """Run a kube-scheduler that calls Moorage. Several can run side by side, under different names."""
    config = kube_scheduler_config(gateway_url, str(server.kubeconfig), settings)
    config["clientConnection"] |= {"qps": REQUESTS_PER_SECOND, "burst": REQUESTS_PER_SECOND}
    file = server.directory / f"{settings.name}.json"
    file.write_text(json.dumps(config, indent=2))
    async with run_scheduler_with(server, {"config": file}, settings.name):
        yield


def run_stock_scheduler(
    server: ApiServer, name: str = DEFAULT_SCHEDULER
) -> AbstractAsyncContextManager[None]:
    """Run a kube-scheduler with no extender, as a managed cluster has."""
    connection = {
        "kubeconfig": str(server.kubeconfig),
        "qps": REQUESTS_PER_SECOND,
        "burst": REQUESTS_PER_SECOND,
    }
    config = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": connection,
        "profiles": [{"schedulerName": name}],
    }
    file = server.directory / f"{name}.json"
    file.write_text(json.dumps(config, indent=2))
    return run_scheduler_with(server, {"config": file}, name)


def run_scheduler_with(
    server: ApiServer, flags: Mapping[str, object], name: str
) -> AbstractAsyncContextManager[None]:
    """Run a kube-scheduler under flags of the caller's own. Its log is called `name`."""
    return _run("kube-scheduler", server, flags, "/readyz", log_name=name)


@asynccontextmanager
async def _run(
    program: str, server: ApiServer, flags: Mapping[str, object], ready_path: str, log_name: str = ""
) -> AsyncIterator[None]:
    port = free_port()
    common = {"bind-address": LOOPBACK, "secure-port": port, "leader-elect": "false"}
    command = await component(program, server.directory, {**common, **flags})
    if log_name:
        command = replace(command, log=server.directory / f"{log_name}.log")
    async with serving(command, partial(answers, f"https://{LOOPBACK}:{port}{ready_path}")):
        yield
