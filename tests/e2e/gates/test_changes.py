"""Policies and clusters that change after pods were pinned, and one tenant's mistakes."""

from moorage_cli.sandbox.placements import count_placements
from tests.e2e.builders import GROUP, HOSTNAME, condition, deployment, group, manifest, pod, pod_affinity
from tests.e2e.gates.steps import expect_event, expect_pins, policy


async def test_a_bad_selector_makes_only_its_own_policy_invalid(site):
    await site.add_nodes(a=1)
    bad = await site.add_policy(policy(group("a"), app="bad", podSelector={"matchLabels": {"app": "my app"}}))
    await site.add_policy(policy(group("a", max=2)))

    await site.create(deployment(5))

    await expect_pins(site, {"a": 2, "gated": 3})
    assert "podSelector has the invalid label key or value 'my app'" in condition(bad, "Ready")["message"]


async def test_a_pod_at_a_max_does_not_hold_up_its_owners_pods_under_another_policy(site):
    await site.add_nodes(a=1, b=1)
    await site.add_policy(policy(group("a", max=0), app="worker"))
    await site.add_policy(policy(group("b", max=5), app="head"))
    owner = await site.client.create(manifest("v1", "ConfigMap", "cluster"), site.namespace)
    reference = {"apiVersion": "v1", "kind": "ConfigMap", "name": "cluster", "uid": owner["metadata"]["uid"]}

    for name, app, pins in (("first", "worker", {"gated": 1}), ("second", "head", {"b": 1})):
        made = pod(name, app=app)
        made["metadata"]["ownerReferences"] = [reference | {"controller": True}]
        await site.create(made)
        await expect_pins(site, pins, app=app)


async def test_pods_that_were_pinned_by_a_typo_are_replaced_once_it_is_corrected(site):
    await site.add_nodes(a=1, b=1)
    await site.add_policy(policy(group("a"), group("B") | {"name": "b"}))
    await site.create(deployment(4))
    await site.expect(a=2, Pending=2)

    await site.patch("SpreadPolicy", "web", {"spec": {"groups": [group("a"), group("b")]}})

    await site.expect(a=2, b=2)
    assert "no longer in the policy" in await expect_event(site, "Repinned")


async def test_pods_that_their_own_affinity_keeps_out_of_their_group_are_replaced_under_wait(site):
    await site.add_nodes(a=1, b=1)
    await site.add_policy(policy(group("a"), group("b"), overflowAfter="1s"))
    await site.create(deployment(4, **pod_affinity(HOSTNAME, app="cache")))
    await expect_pins(site, {"a": 2, "b": 2})

    await site.create(deployment(1, app="cache", nodeSelector={GROUP: "a"}))

    await site.expect(a=4)


async def test_rounding_across_workloads_holds_through_a_scale_down_and_is_restored_after_a_change(site):
    async def placements():
        return await count_placements(site.client, site.namespace, GROUP)

    async def first_pods():
        pods = await site.client.list("Pod", site.namespace)
        costs = (each["metadata"]["annotations"] for each in pods)
        return sorted(
            each["moorage.dev/group"] for each in costs if each["moorage.dev/deletion-cost"] == "-1"
        )

    await site.add_nodes(a=1, b=1)
    await site.add_policy(policy(group("a", 3), group("b", 7), rounding="AcrossWorkloads", podSelector={}))
    apps = [f"app-{number}" for number in range(10)]
    await site.create(*(deployment(2, app=app) for app in apps))
    await site.eventually(placements, {"a": 6, "b": 14})
    await site.eventually(first_pods, [*"aaabbbbbbb"])

    for app in apps:
        await site.scale(1, app)
    await site.eventually(placements, {"a": 3, "b": 7})

    spec = {"groups": [group("a", 6), group("b", 4)], "rebalance": True}
    await site.patch("SpreadPolicy", "web", {"spec": spec})
    await site.eventually(placements, {"a": 6, "b": 4})
