"""The real programs accept what Moorage generates."""

import json
import subprocess
import sys
from asyncio import to_thread
from contextlib import suppress

import pytest
from ruamel.yaml import YAML

from moorage.kube.api import ApiError
from moorage.kube.manifests import read_manifests
from moorage_cli.binaries import find_program
from moorage_cli.sandbox.api_server import run_api_server
from moorage_cli.sandbox.client import connect
from moorage_cli.sandbox.run import install_crds
from moorage_cli.shipped import EXAMPLES
from moorage_cli.validate.run import validate
from moorage_cli.waiting import wait_until
from tests.e2e.builders import group, manifest, spread_policy
from tests.load import load_policy, rack_limit
from tests.volcano import queue_policy

OURS = "moorage.dev/v1alpha1"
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


def tolerating(**toleration):
    return spread_policy(group("a", tolerations=[toleration]))


IN_NOTHING = {"matchExpressions": [{"key": "app", "operator": "In"}]}
REFUSED = {
    "spec.groups: Invalid value: 0": spread_policy(),
    "spec.groups[0].weight:": spread_policy(group("a", -1)),
    "spec.groups[0].max:": spread_policy(group("a", max="many")),
    "spec.groups[0].name: Too long": spread_policy(group("a") | {"name": "a" * 254}),
    "spec.whenFull:": spread_policy(group("a"), whenFull="Panic"),
    "spec.podSelector:": spread_policy(group("a"), podSelector=None),
    "two groups have the same name": spread_policy(group("a"), group("a")),
    "no group has a positive weight": spread_policy(group("a", 0)) | {"kind": "ClusterSpreadPolicy"},
    "min is above max": spread_policy(group("a", min=2, max=1)),
    "takes no value": tolerating(key="spot", operator="Exists", value="true"),
    "needs operator Exists": tolerating(effect="NoSchedule"),
    "name Job instead": spread_policy(group("a"), excludedOwnerKinds=["CronJob"]),
    "In and NotIn need values": spread_policy(group("a") | {"nodeSelector": IN_NOTHING}),
    "per: Label needs a label": queue_policy({"per": "Label", "maxRunningJobs": 1}),
    "it needs maxRunningJobs": queue_policy({"per": "Namespace"}),
    "resources.cpu": queue_policy({"resources": {"cpu": "lots"}}),
    "resources.memory": queue_policy({"resources": {"memory": -1}}),
    "spec.queues[0]": queue_policy(queues=[""]),
    "it needs require, score or limit": manifest(OURS, "PlacementRule", "empty", spec={"podSelector": {}}),
    "spec.require: Too long": rack_limit(1, require="true" + " " * 2048),
    "spec.ceilings.cpu": load_policy(cpu=101),
}


@pytest.mark.parametrize(("cause", "policy"), REFUSED.items(), ids=REFUSED.keys())
async def test_the_api_server_and_validate_both_refuse(client, tmp_path, cause, policy):
    with pytest.raises(ApiError) as refusal:
        await client.create(policy)

    assert cause in str(refusal.value)
    (tmp_path / "policy.json").write_text(json.dumps(policy))
    assert validate([tmp_path / "policy.json"]).faults


async def test_a_policy_from_before_a_schema_rule_can_still_get_its_status_and_be_corrected(client):
    name = "spreadpolicies.moorage.dev"
    versions = (await client.get("CustomResourceDefinition", name))["spec"]["versions"]
    lenient = versions[0] | {
        "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    }
    twins = spread_policy(group("a"), group("a"), app="twins", mode="Enforce")

    async def is_accepted():
        with suppress(ApiError):
            return await client.request("POST", POLICIES, json=twins, params={"dryRun": "All"})

    async def is_refused():
        twins["metadata"]["name"] = "others"
        return not await is_accepted()

    await client.patch("CustomResourceDefinition", name, {"spec": {"versions": [lenient]}})
    await wait_until(is_accepted, "the schema without rules")
    await client.create(twins)
    await client.patch("CustomResourceDefinition", name, {"spec": {"versions": versions}})
    await wait_until(is_refused, "the schema with rules")

    written = await client.patch("SpreadPolicy", "twins/status", {"status": {"summary": "invalid"}})

    assert (written["status"], len(written["spec"]["groups"])) == ({"summary": "invalid"}, 2)
    await client.patch("SpreadPolicy", "twins", {"spec": {"groups": [group("a"), group("b")]}})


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
