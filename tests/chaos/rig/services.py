"""Moorage's processes: two of each service that the chart replicates, and one of the others."""

import asyncio
import json
import os
import sys
from dataclasses import replace
from functools import partial

from moorage_cli.ports import LOOPBACK, free_port
from moorage_cli.processes import Command
from moorage_cli.sandbox.api_server import answers
from moorage_cli.stack.plan import SERVICES, PlannedProcess, StackSettings, command_for
from tests.chaos.rig import probe
from tests.chaos.rig.api_proxy import ApiProxy
from tests.chaos.rig.process import Process

DRAIN_SECONDS = 1
REGISTRATION = "moorage-placement"
LEADERS = ("watcher", "controller")


class Service(Process):
    def __init__(self, kind, command, url, port, *, proxy=None, probe_port=None):
        super().__init__(command, partial(answers, f"{url}/readyz"))
        self.kind, self.url, self.port = kind, url, port
        self.proxy = proxy
        """Its way to the API server."""
        self.probe_port = probe_port

    async def records(self):
        """What its replica holds, by kind and key."""
        reader, writer = await asyncio.open_connection(LOOPBACK, self.probe_port)
        try:
            return json.loads(await reader.read())
        finally:
            writer.close()


def central_services(server, redis_url):
    """With Moorage's default settings, but for `load.interval`. A trial is over within one default poll."""
    (server.directory / "moorage.yaml").write_text("load: {interval: 1s}")
    replicas = [
        PlannedProcess(service, f"{service.name}-{number}", free_port())
        for service in SERVICES
        for number in ((1,) if service.name == "console" else (1, 2))
    ]
    return [_central_service(server, redis_url, replica, replicas) for replica in replicas]


def _central_service(server, redis_url, replica, replicas):
    kind, proxy, flags = replica.service.name, None, []
    if kind in LEADERS:
        proxy = ApiProxy(server)
        flags = [f"--kubeconfig={kubeconfig_of(server, replica.name)}"]
        flags += [f"--webhook-configuration={REGISTRATION}"] * (kind == "controller")
    elif kind != "console":
        flags = [f"--drain={DRAIN_SECONDS}s"]
    settings = StackSettings(
        config=server.directory / "moorage.yaml", log_directory=server.directory, extra_flags={kind: flags}
    )
    command, probe_port = command_for(replica, settings, replicas, redis_url), None
    if kind != "gateway":
        probe_port = free_port()
        arguments = [
            sys.executable,
            "-P",
            probe.__file__,
            *command.arguments[command.arguments.index(kind) :],
        ]
        environment = {**command.environment, "PROBE_PORT": str(probe_port)}
        command = replace(command, arguments=arguments, environment=environment)
    return Service(kind, command, replica.url, replica.port, proxy=proxy, probe_port=probe_port)


def kubeconfig_of(server, name):
    return server.directory / f"{name}.kubeconfig"


def webhook(server):
    flags = {"tls-cert-file": server.certificate, "tls-key-file": server.certificate.with_suffix(".key")}
    return _lone_service("webhook", "https", server, flags)


def agent(server, node, kubelet, sysfs):
    config = server.directory / "kubelet.yaml"
    config.write_text("kind: KubeletConfiguration\ntopologyManagerPolicy: single-numa-node")
    flags = {
        "node-name": node,
        "pod-resources-server-endpoint": kubelet.socket,
        "kubelet-resource-plugin-path": kubelet.root,
        "kubelet-config": config,
        "sysfs": sysfs,
    }
    return _lone_service("agent", "http", server, flags)


def _lone_service(kind, scheme, server, flags):
    port = free_port()
    flags = {"host": LOOPBACK, "port": port, "kubeconfig": server.kubeconfig, **flags}
    arguments = [sys.executable, "-P", "-m", "moorage_cli", kind]
    arguments += [f"--{flag}={value}" for flag, value in flags.items()]
    command = Command(f"{kind}-1", arguments, os.environ, log=server.directory / f"{kind}-1.log")
    return Service(kind, command, f"{scheme}://{LOOPBACK}:{port}", port)
