"""Runs a real vc-scheduler against the sandbox's API server."""

import os
import re
from contextlib import suppress
from pathlib import Path

from ruamel.yaml import YAML

from moorage.kube.api import ApiError
from moorage_cli.installer.volcano_version import LATEST, parse_version
from moorage_cli.ports import free_port
from moorage_cli.processes import Command, running
from tests.e2e.builders import manifest
from tests.volcano import API

# vc-scheduler waits for these before its first cycle. Moorage reads none of them.
OTHER_KINDS = {
    "Numatopology": "numatopologies.nodeinfo.volcano.sh",
    "HyperNode": "hypernodes.topology.volcano.sh",
    "NodeShard": "nodeshards.shard.volcano.sh",
}


def empty_crd(kind, name):
    plural, _, group = name.partition(".")
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"name": "v1alpha1", "served": True, "storage": True, "schema": schema}
    spec = {
        "group": group,
        "scope": "Cluster",
        "names": {"kind": kind, "plural": plural},
        "versions": [version],
    }
    return manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", name, spec=spec)


async def prepare_for_volcano(client):
    """Also makes the queue `research`."""
    priority = manifest("scheduling.k8s.io/v1", "PriorityClass", "volcano-urgent", value=1000)
    for each in (*(empty_crd(*item) for item in OTHER_KINDS.items()), priority):
        with suppress(ApiError):  # An earlier test has made it.
            await client.create(each)
    await client.create(manifest(API, "Queue", "research", spec={"weight": 1}))
    await client.patch("Queue", "research/status", {"status": {"state": "Open"}})


def version_of(program):
    """From VC_VERSION, or else from the program's name. A plain `go build` leaves no version in it."""
    in_name = re.search(r"v1\.\d+", Path(program).name)
    return parse_version(os.environ.get("VC_VERSION") or (in_name and in_name[0])) or LATEST


def run_volcano(*arguments, **options):
    return running(volcano_command(*arguments, **options))


def volcano_command(program, server, config, name, verbosity=3):
    file = server.directory / f"{name}.conf"
    YAML().dump(config, file)
    flags = {
        "kubeconfig": server.kubeconfig,
        "scheduler-conf": file,
        "schedule-period": "200ms",
        "leader-elect": "false",
        "listen-address": f"127.0.0.1:{free_port()}",
        "healthz-address": f"127.0.0.1:{free_port()}",
        "cache-dumper": "false",
        "v": verbosity,
    }
    arguments = [program, *(f"--{flag}={value}" for flag, value in flags.items())]
    environment = {"DEBUG_SOCKET_DIR": str(server.directory)}
    return Command("vc-scheduler", arguments, environment, server.directory / f"{name}.log")


def for_volcano(template, job, requests):
    template["metadata"]["annotations"] = {"scheduling.k8s.io/group-name": job}
    template["spec"]["schedulerName"] = "volcano"
    template["spec"]["containers"][0]["resources"] = {"requests": requests, "limits": requests}
    return template
