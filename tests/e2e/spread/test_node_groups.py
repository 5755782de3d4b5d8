"""The NodeGroup and PropagationPolicy of nodes-grouping work unchanged."""

from tests.e2e.builders import GROUP, condition, deployment, node_group, propagation_policy


async def test_burst_and_scale_down_follow_the_weights(site):
    await site.add_nodes(a=2, b=2, c=2, outside=2)
    await site.create(node_group("a"), node_group("b"), node_group("c"))
    await site.add_policy(propagation_policy((5, "a"), (3, "b"), (2, "c")))

    await site.create(deployment(60))

    await site.expect(a=30, b=18, c=12)
    assert site.history.removed == set()
    await site.wait_for_deletion_costs()

    await site.scale(10)

    await site.expect(a=5, b=3, c=2)
    assert len(site.history.removed) == 50


async def test_names_in_one_entry_share_one_quota(site):
    await site.add_nodes(a=1, b=1, room=4)
    await site.add_nodes(c=1)
    await site.create(node_group("a"), node_group("b"), node_group("c"))
    await site.add_policy(propagation_policy((2, "a", "b"), (1, "c")))

    await site.create(deployment(12))

    await site.expect(a=4, b=4, c=4)


async def test_contained_nodes_follow_the_cluster(site):
    labelled = await site.add_nodes(a=2)
    named, _ = await site.add_nodes(b=2)

    async def members():
        status = (await site.client.get("NodeGroup", "mixed", "default")).get("status", {})
        return sorted(status.get("containedNodes", []))

    await site.create(node_group("mixed", matchLabels={GROUP: "a"}, nodes=[named]))
    await site.eventually(members, sorted([*labelled, named]))

    added = await site.add_nodes(a=1)
    await site.client.delete("Node", labelled[0])
    await site.eventually(members, sorted([labelled[1], named, *added]))


async def test_policy_says_which_node_group_is_missing(site):
    await site.create(node_group("a"))

    status = await site.add_policy(propagation_policy((1, "a"), (1, "atlantis")))

    assert "atlantis" in condition(status, "Ready")["message"]
