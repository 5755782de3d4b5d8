"""A name stays a name in an API path or a field selector, as the real API server reads them."""

import json

import pytest

from moorage.cluster.kinds import PODS
from moorage.features.registry import RESOURCES
from moorage.kube.api import Api, ApiError
from moorage_agent.messages import Holdings
from moorage_agent.pods import Pods
from moorage_cli.sandbox import client as sandbox
from tests.e2e.builders import manifest, pod

NAMESPACE = "names"


@pytest.fixture(scope="module")
async def client(api_server):
    async with sandbox.connect(api_server) as client:
        await client.create(manifest("v1", "Namespace", NAMESPACE))
        await client.create(pod("web", nodeName="named"), NAMESPACE)
        yield client
        await client.request(
            "DELETE", f"/api/v1/namespaces/{NAMESPACE}/pods/web", json={"gracePeriodSeconds": 0}
        )


@pytest.fixture
async def api(api_server, client):
    async with Api(str(api_server.kubeconfig)) as api:
        yield api


@pytest.mark.parametrize("name", ["", ".", "..", "web/status", "web?watch=false", "web#"])
async def test_a_name_leads_to_no_other_object(api, client, name):
    assert json.loads(await api.get(RESOURCES[PODS].path(NAMESPACE, "web")))["kind"] == "Pod"

    with pytest.raises(ApiError) as failure:
        await api.get(RESOURCES[PODS].path(NAMESPACE, name))
    assert failure.value.status == 404
    with pytest.raises(ApiError):
        await client.get("Pod", name, NAMESPACE)


async def test_a_nodes_name_adds_no_term_to_the_selector(api):
    async def finds_the_pod(node):
        return (NAMESPACE, "web") in await Pods(api, node, 0).of_node({(NAMESPACE, "web"): Holdings()})

    assert await finds_the_pod("named")
    for node in ("named,metadata.name=web", "named,", "named\\"):
        assert not await finds_the_pod(node)
