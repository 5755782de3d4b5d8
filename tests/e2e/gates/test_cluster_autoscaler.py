"""A real Cluster Autoscaler with its kwok provider. It runs only if CLUSTER_AUTOSCALER names the program."""

import json
import os

import pytest

from moorage_cli.ports import LOOPBACK, free_port
from moorage_cli.processes import Command, running
from moorage_cli.sandbox.nodes import made_up_node
from moorage_cli.sandbox.placements import count_placements
from tests.e2e.builders import GROUP, deployment, group, manifest
from tests.e2e.gates.steps import SPOT, policy

PROGRAM = os.environ.get("CLUSTER_AUTOSCALER")


def template(name):
    """Has room for four pods beside the kube-proxy that the provider counts on each new node."""
    made = made_up_node(name, {GROUP: name}, {"cpu": "4500m"})
    made["metadata"]["annotations"] = {
        "cluster-autoscaler.kwok.nodegroup/min-count": "0",
        "cluster-autoscaler.kwok.nodegroup/max-count": "10",
    }
    return made | {"spec": {"taints": [SPOT] if name == "b" else []}}


@pytest.mark.skipif(
    not PROGRAM, reason="set CLUSTER_AUTOSCALER to a cluster-autoscaler with the kwok provider"
)
async def test_it_grows_the_pinned_pods_group_from_zero(managed, site):
    server = managed.api_server
    config = {
        "apiVersion": "v1alpha1",
        "readNodesFrom": "configmap",
        "nodegroups": {"fromNodeLabelKey": GROUP},
        "nodes": {"skipTaint": True},
        "configmap": {"name": "kwok-provider-templates", "key": "templates"},
    }
    templates = {"apiVersion": "v1", "kind": "List", "items": [template(name) for name in "bc"]}
    await site.create(
        manifest("v1", "ConfigMap", "kwok-provider-config", data={"config": json.dumps(config)}),
        manifest("v1", "ConfigMap", "kwok-provider-templates", data={"templates": json.dumps(templates)}),
    )
    await site.add_nodes(a=1)
    await site.add_policy(policy(group("a", 3), group("b", 7, tolerations=[SPOT | {"operator": "Exists"}])))
    replicas = deployment(10)
    replicas["spec"]["template"]["spec"]["containers"][0]["resources"] = {"requests": {"cpu": "1"}}
    flags = {
        "kubeconfig": server.kubeconfig,
        "cloud-provider": "kwok",
        "namespace": site.namespace,
        "address": f"{LOOPBACK}:{free_port()}",
        "leader-elect": "false",
        "scan-interval": "2s",
    }
    environment = {
        "KWOK_PROVIDER_MODE": "local",
        "POD_NAMESPACE": site.namespace,
        "KUBECONFIG": str(server.kubeconfig),
    }
    arguments = [PROGRAM, *(f"--{flag}={value}" for flag, value in flags.items())]

    async with running(Command("autoscaler", arguments, environment, server.directory / "autoscaler.log")):
        await site.create(replicas)
        await site.eventually(
            lambda: count_placements(site.client, site.namespace, GROUP), {"a": 3, "b": 7}, 120
        )

    assert sorted(node["metadata"]["labels"][GROUP] for node in await site.client.list("Node")) == [
        "a",
        "b",
        "b",
    ]
