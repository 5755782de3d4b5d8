"""nodes-grouping's objects, without its defects."""

from collections import Counter

import pytest

from moorage.features.spread.quota import rank_scores
from moorage.framework.holds import Obstacle
from tests.e2e.builders import node_group, propagation_policy
from tests.world import World, deployment, node, pod, reasons

NODES = [node("a1"), node("b1"), node("c1"), node("x1")]
GROUPS = [node_group(name) for name in "abc"]


def world(*entries, replicas=10, selector=None):
    policy = propagation_policy(*entries or [(5, "a"), (3, "b"), (2, "c")])
    if selector:
        policy["spec"]["resourceSelectors"] = selector
    return World(*NODES, *GROUPS, *deployment(replicas), policy)


@pytest.mark.parametrize(
    "expected",
    [[0], [5, 0], [6, 3, 0], [7, 5, 2, 0], [8, 6, 4, 2, 0]],
    ids=lambda scores: f"{len(scores)} groups",
)
def test_scores_by_rank(expected):
    assert list(rank_scores({str(rank): -rank for rank in range(len(expected))}).values()) == expected


def test_scores_follow_the_deficit_and_equal_deficits_share_the_better_rank():
    spread = world()
    assert spread.scores() == {"a1": 6, "b1": 3}
    spread.run(a1=2)
    assert spread.scores() == {"a1": 6, "b1": 6}
    spread.run(a1=3, b1=1)
    assert spread.scores() == {"b1": 6, "c1": 6}


def test_a_pods_own_hold_does_not_change_its_scores():
    spread = world((1, "a"), (1, "b"))
    spread.filter()
    assert spread.scores() == {"a1": 5, "b1": 5}


def test_both_filters():
    spread = world()
    spread.run(c1=2)
    assert spread.fits() == {"a1", "b1"}
    assert reasons(spread.filter(candidates={"c1", "x1"})) == {
        "node's group has its share of the workload's pods",
        "node is in none of the spread policy's groups",
    }


def test_pods_go_to_the_largest_deficit_and_end_at_the_ratio():
    groups = world().place(10)
    assert groups.startswith("aa")
    assert Counter(groups) == {"a": 5, "b": 3, "c": 2}


def test_several_names_in_one_entry_share_one_quota():
    pooled = world((1, "a", "b"), (4, "c"))
    assert pooled.place(1, {"a1"}) + pooled.place(2, {"b1"}) == "ab-"


def test_members_are_the_named_nodes_and_those_that_match():
    spread = world((1, "a"))
    spread.add(node_group("a", nodes=["x1"]))
    assert spread.fits() == {"x1"}
    spread.add(node_group("a", nodes=["x1"], matchLabels={"example.com/group": "b"}))
    assert spread.fits() == {"x1", "b1"}


DEPLOYMENT = {"apiVersion": "apps/v1", "kind": "Deployment"}
SELECTORS = {
    "by name": ([DEPLOYMENT | {"name": "web", "namespace": "default"}], True),
    "no name means all of that kind": ([DEPLOYMENT], True),
    "by labels": ([DEPLOYMENT | {"labelSelector": {"matchLabels": {"app": "web"}}}], True),
    "other labels": ([DEPLOYMENT | {"labelSelector": {"matchLabels": {"app": "db"}}}], False),
    "a name overrides labels": (
        [DEPLOYMENT | {"name": "web", "labelSelector": {"matchLabels": {"a": "b"}}}],
        True,
    ),
    "a missing Deployment": ([DEPLOYMENT | {"name": "gone"}], False),
    "a missing Deployment before ours": ([DEPLOYMENT | {"name": "gone"}, DEPLOYMENT | {"name": "web"}], True),
    "another namespace": ([DEPLOYMENT | {"name": "web", "namespace": "other"}], False),
    "another kind": ([DEPLOYMENT | {"kind": "StatefulSet", "name": "web"}], False),
}


@pytest.mark.parametrize(("selector", "applies"), SELECTORS.values(), ids=SELECTORS.keys())
def test_resource_selectors(selector, applies):
    assert world(selector=selector).attempt(pod()).concerned == applies


def test_bare_pods_with_a_deployments_labels_are_spread_too():
    assert world().scores(pod(owner=None)) == {"a1": 6, "b1": 3}
    assert not world().attempt(pod(owner=None, app="other")).concerned


def test_an_unseen_owner_is_waited_for_only_where_the_policy_could_apply():
    assert world().filter(pod(owner="ReplicaSet/web-9")).obstacle is Obstacle.UNSEEN
    assert not world().attempt(pod(owner="ReplicaSet/db-9")).concerned


INVALID = {
    "NodeGroup beijing does not exist": [(1, "beijing")],
    "an entry has no nodeGroupNames": [(1,)],
    "group a is listed twice": [(1, "a", "b"), (1, "a")],
    "no group has a positive weight": [(0, "a")],
}


@pytest.mark.parametrize(("cause", "entries"), INVALID.items(), ids=INVALID.keys())
def test_an_invalid_policy_says_why(cause, entries):
    (reason,) = reasons(world(*entries).filter())
    assert reason.endswith(f"PropagationPolicy web: {cause}")
