"""What a pod says for itself is respected, and no pod is stranded or harmed."""

import asyncio
import json
import subprocess

import pytest

from moorage.cluster.pod import GATE
from tests.e2e.builders import GROUP, ZONE, condition, deployment, group, job, pod, spread_policy
from tests.e2e.commands import MOORAGE
from tests.e2e.gates.steps import AT_ADMISSION, cluster_policy, expect_event, expect_pins, gates_of, policy

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


async def moorage(*arguments):
    return await asyncio.to_thread(subprocess.check_output, [MOORAGE, *arguments], text=True)


async def explain(managed, site, name):
    url = managed.moorage.urls["console"]
    return json.loads(
        await moorage("explain", f"{site.namespace}/{name}", "--console-url", url, "-o", "json")
    )


async def test_the_group_is_added_to_each_of_the_pods_own_terms(site):
    await site.add_nodes(a=1, labels={ZONE: "x"})
    await site.add_nodes(b=1, labels={ZONE: "z"})
    await site.add_policy(policy(group("b", 9), group("a", 1)))
    terms = [{"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]} for zone in "xy"]
    own = {"key": "own", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 7}
    affinity = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [*terms, {}]}}}

    await site.create(pod("picky", affinity=affinity, tolerations=[own]))

    await site.expect(a=1)
    spec = (await site.get("Pod", "picky"))["spec"]
    written = spec["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"]
    assert [[each["key"] for each in term.get("matchExpressions", ())] for term in written] == [
        [ZONE, GROUP],
        [ZONE, GROUP],
        [],
    ]
    assert own in spec["tolerations"]


async def test_pods_that_name_their_node_or_can_use_no_group_are_not_pinned(site):
    (node,) = await site.add_nodes(a=1)
    await site.add_nodes(gpu=1)
    await site.add_policy(policy(group("a"), group("b")))
    await site.create(pod("named", nodeName=node), pod("elsewhere", nodeSelector={GROUP: "gpu"}))
    await site.expect(a=1, gpu=1)
    await expect_pins(site, {None: 2})


async def test_it_chooses_after_kueue_and_before_any_other_gate(managed, site):
    await site.add_nodes(a=1, b=1)
    await site.add_policy(policy(group("a", 9), group("b", 1)))
    kueue, volcano = "kueue.x-k8s.io/admission", "scheduling.volcano.sh/queue-allocation-gate"
    await site.create(pod("queued", schedulingGates=[{"name": kueue}]))
    await site.create(pod("volcanic", schedulingGates=[{"name": volcano}]))
    await expect_pins(site, {"gated": 1, "a": 1})
    assert gates_of(await site.get("Pod", "volcanic")) == [volcano]
    assert kueue in (await explain(managed, site, "queued"))["summary"]

    admitted = {"schedulingGates": [{"name": GATE}], "nodeSelector": {GROUP: "b"}}
    await site.patch("Pod", "queued", {"spec": admitted})

    await expect_pins(site, {"a": 1, "b": 1})


async def test_pods_wait_gated_at_the_max_say_why_and_go_on_when_it_is_raised(managed, site):
    await site.add_nodes(a=1, b=1)
    await site.add_policy(policy(group("a", max=2), group("b", max=1)))
    await site.create(deployment(6))
    await expect_pins(site, {"a": 2, "b": 1, "gated": 3})
    assert "a has 2, and its max is 2" in await expect_event(site, "Gated")
    name = next(each["metadata"]["name"] for each in site.history.active() if gates_of(each))
    found = await explain(managed, site, name)
    assert (found["verdict"], "is at its max" in found["summary"]) == ("gated", True)

    await site.patch("SpreadPolicy", "web", {"spec": {"groups": [group("a", max=2), group("b", max=2)]}})
    await expect_pins(site, {"a": 2, "b": 2, "gated": 2})

    assert "from 2 pods" in await moorage("release", "--kubeconfig", managed.api_server.kubeconfig)
    await expect_pins(site, {"a": 2, "b": 2, None: 2})


async def test_deleting_the_policy_lets_its_gated_pods_go(site):
    await site.add_nodes(a=1)
    await site.add_policy(policy(group("a", max=1)))
    await site.create(deployment(3))
    await expect_pins(site, {"a": 1, "gated": 2})
    await site.client.delete("SpreadPolicy", "web", site.namespace)
    await site.expect(a=3)


async def test_a_policy_in_the_namespace_wins_over_a_cluster_policy(site):
    await site.add_nodes(a=1, b=1)
    await site.add_policy(cluster_policy(group("a", max=0), **AT_ADMISSION))
    await site.add_policy(policy(group("b")))
    await site.add_policy(spread_policy(group("b"), app="scheduled"))
    await site.create(deployment(2), deployment(1, app="scheduled"), deployment(1, app="other"))
    await expect_pins(site, {"b": 2})
    await expect_pins(site, {None: 1}, app="scheduled")
    await expect_pins(site, {"gated": 1}, app="other")


async def test_overflow_replaces_a_deployments_pods_and_never_a_jobs(managed, site):
    await site.add_nodes(a=1)
    for app in ("web", "batch"):
        await site.add_policy(
            policy(group("a"), group("b"), app=app, whenFull="Overflow", overflowAfter="2s")
        )
    await site.create(deployment(6), job(2, app="batch"))

    await site.expect(a=6)
    assert "has no room" in await expect_event(site, "Overflowed")
    assert "does not delete this pod" in await expect_event(site, "CannotOverflow")
    await site.expect("batch", a=1, Pending=1)
    assert "failed" not in (await site.get("Job", "batch"))["status"]
    waiting = next(each for each in site.history.active("batch") if "nodeName" not in each["spec"])
    assert (
        "pinned the pod to the group b"
        in (await explain(managed, site, waiting["metadata"]["name"]))["summary"]
    )

    await site.scale(8)  # The workload avoids the group for a while.
    await expect_pins(site, {"a": 8})


async def test_a_group_that_cannot_be_written_as_affinity_makes_the_policy_invalid(site):
    first = {"name": "first", "nodeSelector": {"matchLabels": {"disk": "ssd", "gpu": "yes"}}}
    status = await site.add_policy(policy(first, group("a")))
    assert "group a cannot be written as node affinity" in condition(status, "Ready")["message"]


@pytest.mark.parametrize("spec", [{"mode": "Audit"}, {"excludedOwnerKinds": ["Deployment"]}], ids=str)
async def test_pods_that_are_only_audited_or_left_out_never_reach_the_webhook(site, spec):
    await site.add_nodes(a=1)
    await site.add_policy(policy(group("a", max=0), **spec))
    made = pod("dry") | {"metadata": {"name": "dry", "labels": {"app": "web", "pod-template-hash": "1"}}}
    path = f"/api/v1/namespaces/{site.namespace}/pods"
    assert not gates_of(await site.client.request("POST", path, params={"dryRun": "All"}, json=made))
