"""A kube-scheduler with the configuration that `moorage scheduler-config` prints."""

import json
from dataclasses import replace
from functools import partial

from moorage_cli.ports import LOOPBACK, free_port
from moorage_cli.sandbox.api_server import answers, component
from moorage_cli.sandbox.control_loops import REQUESTS_PER_SECOND
from moorage_cli.scheduler_config import SchedulerSettings, kube_scheduler_config
from tests.chaos.rig.process import Process


async def kube_scheduler(server, name, api_port, gateway_url):
    """Without a URL it has no extender."""
    kubeconfig, file, port = (
        server.directory / f"{name}.kubeconfig",
        server.directory / f"{name}.json",
        free_port(),
    )
    server.write_kubeconfig(kubeconfig, api_port)
    config = kube_scheduler_config(gateway_url or "", str(kubeconfig), SchedulerSettings(name))
    config["clientConnection"] |= {"qps": REQUESTS_PER_SECOND, "burst": REQUESTS_PER_SECOND}
    file.write_text(json.dumps(config if gateway_url else config | {"extenders": []}))
    flags = {"config": file, "bind-address": LOOPBACK, "secure-port": port, "leader-elect": "false"}
    command = await component("kube-scheduler", server.directory, flags)
    command = replace(command, name=name, log=server.directory / f"{name}.log")
    return Process(command, partial(answers, f"https://{LOOPBACK}:{port}/readyz"))
