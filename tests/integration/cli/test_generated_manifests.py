"""The real programs accept what Moorage generates."""

import subprocess
import sys
from asyncio import to_thread

import pytest
from ruamel.yaml import YAML

from moorage.kube.api import ApiError
from moorage.kube.manifests import read_manifests
from moorage_cli.binaries import find_program
from moorage_cli.sandbox.api_server import run_api_server
from moorage_cli.sandbox.client import connect
from moorage_cli.sandbox.run import install_crds
from moorage_cli.shipped import EXAMPLES
from tests.e2e.builders import group, spread_policy

POLICIES = "/apis/moorage.dev/v1alpha1/namespaces/default/spreadpolicies"


@pytest.fixture(scope="module")
async def server(tmp_path_factory):
    """Not the shared API server, which has to stay free of CRDs."""
    async with run_api_server(tmp_path_factory.mktemp("with-crds")) as server:
        async with connect(server) as client:
            await install_crds(client)
        yield server


@pytest.fixture
async def client(server):
    async with connect(server) as client:
        yield client


async def output_of(*command, **options):
    return await to_thread(subprocess.check_output, command, text=True, **options)


async def moorage(*arguments):
    return await output_of(sys.executable, "-m", "moorage_cli", *arguments)


async def test_kubectl_accepts_the_crds_and_the_examples(server, tmp_path):
    kubectl = await find_program("kubectl"), "--kubeconfig", server.kubeconfig, "--cache-dir", tmp_path
    await output_of(*kubectl, "apply", "-f", "-", input=await moorage("crds", "--upstream"))

    for example in EXAMPLES.glob("*.yaml"):
        accepted = await output_of(*kubectl, "create", "--dry-run=server", "--validate=strict", "-f", example)
        assert len(accepted.splitlines()) == len(read_manifests(example))


async def test_spread_policy_gets_its_defaults(client):
    policy = spread_policy({"name": "all", "nodeSelector": {}}, podSelector={})

    spec = (await client.request("POST", POLICIES, json=policy, params={"dryRun": "All"}))["spec"]

    assert (spec["whenFull"], spec["rebalance"], spec["mode"]) == ("Wait", False, "Enforce")
    assert spec["groups"][0]["weight"] == 1


REFUSED = {
    "spec.groups": spread_policy(),
    "spec.groups[0].weight": spread_policy(group("a", -1)),
    "spec.groups[0].max": spread_policy(group("a", max="many")),
    "spec.whenFull": spread_policy(group("a"), whenFull="Panic"),
    "spec.podSelector": spread_policy(group("a"), podSelector=None),
}


@pytest.mark.parametrize(("field", "policy"), REFUSED.items(), ids=REFUSED.keys())
async def test_schema_refuses_a_bad_field(client, field, policy):
    with pytest.raises(ApiError) as refusal:
        await client.create(policy)

    assert f"{field}:" in str(refusal.value)


async def test_kube_scheduler_reads_every_flag_back_from_the_config(server, tmp_path):
    flags = ["--url", "http://127.0.0.1:1/", "--kubeconfig", server.kubeconfig, "--scheduler-name", "second"]
    flags += ["--ignorable", "--no-sampling", "--weight", "7"]
    given, loaded = tmp_path / "given.yaml", tmp_path / "loaded.yaml"
    given.write_text(await moorage("scheduler-config", "kube-scheduler", *flags))

    scheduler = await find_program("kube-scheduler")
    await output_of(scheduler, "--config", given, "--secure-port=0", "--write-config-to", loaded)

    config = YAML(typ="safe").load(loaded)
    (extender,) = config["extenders"]
    assert extender["urlPrefix"] == "http://127.0.0.1:1/scheduler"
    assert (extender.get("ignorable", False), extender["weight"]) == (True, 7)
    assert config["percentageOfNodesToScore"] == 100
    assert config["profiles"][0]["schedulerName"] == config["leaderElection"]["resourceName"] == "second"
