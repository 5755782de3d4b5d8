from collections import Counter

import pytest
from msgspec.structs import replace

from moorage.cluster.kinds import PODS, SOURCE, SOURCE_KEY
from moorage.cluster.pod import Owner
from moorage.cluster.source import SourceStatus
from moorage.framework.holds import Obstacle
from tests.e2e.builders import five_three_two, group, spread_policy
from tests.world import World, deployment, node, pod, reasons, workload

NODES = [node("a1"), node("a2"), node("b1"), node("c1"), node("x1")]


def world(replicas=10, policy=None, **options):
    return World(*NODES, *deployment(replicas, **options), policy or five_three_two())


def test_pods_follow_websters_sequence():
    assert world().place(10) == "abcabaacba"


def test_holds_alone_keep_a_burst_exact():
    burst = world(200)
    offers = [burst.filter(pod(f"pod-{number}")).groups["spread"] for number in range(200)]
    assert Counter(offers) == {("a",): 100, ("b",): 60, ("c",): 40}


def test_a_pod_is_offered_every_node_of_one_group_though_all_groups_fit():
    assert world().fits() == {"a1", "a2", "b1", "c1"}
    assert world().filter().nodes == {"a1", "a2"}


def test_a_pod_filtered_again_is_not_counted_against_itself():
    single = world(1)
    assert [single.filter().groups["spread"] for _ in range(3)] == [("a",)] * 3


def test_a_group_without_candidates_keeps_its_seats():
    assert Counter(world().place(10, candidates={"b1", "c1"})) == {"b": 3, "c": 2, "-": 5}


def test_pods_beyond_the_replica_count_continue_the_sequence():
    assert world(2).place(10) == "abcabaacba"


NOT_COUNTED = {
    "terminating": {"deleting": True},
    "failed": {"phase": "Failed"},
    "succeeded": {"phase": "Succeeded"},
    "in another namespace": {"namespace": "other"},
    "of an earlier ReplicaSet of the same name": {"owner": Owner("apps", "ReplicaSet", "web-1", "earlier")},
}


@pytest.mark.parametrize("fields", NOT_COUNTED.values(), ids=NOT_COUNTED.keys())
def test_pods_that_hold_no_quota(fields):
    spread = world()
    spread.run(fields, a1=5)
    assert "a1" in spread.fits()
    spread.run(a1=5)
    assert "a1" not in spread.fits()


def test_each_revision_has_quotas_of_its_own():
    rolling = world(revisions=2)
    rolling.run(a1=5, b1=3, c1=2)
    assert Counter(rolling.place(10, owner="ReplicaSet/web-2")) == {"a": 5, "b": 3, "c": 2}


def test_max_spans_revisions_plus_the_surge():
    rolling = world(4, spread_policy(group("a", max=4)), revisions=2, surge=2)
    rolling.run(a1=4)
    assert rolling.place(3, owner="ReplicaSet/web-2") == "aa-"


def test_the_surge_does_not_raise_max_within_one_revision():
    assert world(6, spread_policy(group("a", max=4)), surge=2).place(6) == "aaaa--"


def test_a_rollout_that_waits_for_its_own_old_pods_surges_elsewhere_in_the_end():
    rolling = world(2, spread_policy(group("a"), group("b")), revisions=2)
    rolling.run(a1=1)
    rolling.run(options={"owner": "ReplicaSet/web-2"}, b1=1)
    last = pod(owner="ReplicaSet/web-2")
    assert not rolling.filter(last, {"b1"}).nodes
    rolling.now += 10
    assert rolling.filter(last, {"b1"}).nodes == {"b1"}


def test_statefulset_ordinals_get_their_own_seats_in_any_order():
    stateful = World(*NODES, workload("StatefulSet", replicas=10), five_three_two())
    groups = [stateful.place(name=f"web-{number}", owner="StatefulSet/web") for number in range(9, -1, -1)]
    assert "".join(reversed(groups)) == "abcabaacba"


def test_a_job_is_divided_by_how_many_pods_it_runs_at_once():
    batch = World(*NODES, workload("Job", parallelism=50, completions=10), five_three_two())
    assert batch.place(3, candidates={"c1"}, owner="Job/web", api_version="batch/v1") == "cc-"


@pytest.mark.parametrize("owner", [None, "Job/not-batch", "Rollout/web"])
def test_other_pods_follow_the_ratio_as_they_arrive(owner):
    assert world().place(10, owner=owner, api_version="example.com/v1") == "abcabaacba"


def test_a_bare_pod_waiting_for_one_group_does_not_block_the_next():
    assert world().place(3, candidates={"b1", "c1"}, owner=None) == "-bc"


@pytest.mark.parametrize("unconcerned", [pod(owner="DaemonSet/logs"), pod(app="other")])
def test_pods_that_are_not_spread(unconcerned):
    assert not world().attempt(unconcerned).concerned


def test_a_node_in_two_groups_belongs_to_the_first():
    everything = {"name": "rest", "nodeSelector": {}}
    overlapping = world(2, spread_policy(group("a"), everything))
    assert overlapping.filter(pod("first")).nodes == {"a1", "a2"}
    assert overlapping.filter(pod("second")).nodes == {"b1", "c1", "x1"}


def test_a_pod_whose_owner_is_unseen_never_passes():
    verdict = world().filter(pod(owner="ReplicaSet/web-9"))
    assert (verdict.nodes, verdict.obstacle, verdict.worth_waiting) == (set(), Obstacle.UNSEEN, True)


def test_a_replacement_that_beats_the_watch_waits_and_takes_the_seat_it_replaces():
    full = world()
    full.cluster.put(SOURCE, SOURCE_KEY, SourceStatus("open", full.now, live=True))
    full.run(c1=2, b1=3, a1=5)
    assert full.filter().obstacle is Obstacle.UNSEEN
    full.put(replace(full.cluster.all(PODS)["default/old-000"], deleting=True))
    assert full.filter().nodes == {"c1"}


def test_so_does_a_watched_pod_when_a_siblings_replacement_has_beaten_the_watch():
    full = world()
    full.cluster.put(SOURCE, SOURCE_KEY, SourceStatus("open", full.now, live=True))
    full.run(c1=1, b1=3, a1=5)
    watched = full.put(pod("watched"))
    assert full.filter(pod("replacement")).nodes == {"c1"}
    assert full.filter(watched).obstacle is Obstacle.UNSEEN


INVALID = {
    "no group has a positive weight": spread_policy(group("a", 0)),
    "group a has a min above its max": spread_policy(group("a", min=3, max=2)),
    "group a is listed twice": spread_policy(group("a"), group("a")),
    "spec.groups[0].weight: Expected `int`, got `str`": spread_policy(group("a", "heavy")),
    "spec.whenFull: Invalid enum value 'Panic'": spread_policy(group("a"), whenFull="Panic"),
}


@pytest.mark.parametrize(("cause", "policy"), INVALID.items(), ids=INVALID.keys())
def test_an_invalid_policy_stops_its_own_pods_and_says_why(cause, policy):
    broken = world(policy=policy)
    assert reasons(broken.filter()) == {f"the pod's spread policy is invalid: SpreadPolicy web: {cause}"}
    assert broken.fits(pod(app="other")) == set(broken.cluster.nodes)


def test_audit_changes_nothing_but_knows_what_it_would_have_done():
    audited = world(policy=five_three_two(mode="Audit"))
    assert not audited.attempt(pod()).concerned
    (case,) = audited.engine.audits(pod(), audited.cluster).values()
    assert case.filter({"a1", "x1"}).nodes == {"a1"}


def test_an_audited_policy_does_not_hide_an_enforced_one():
    audit = spread_policy(group("x"), mode="Audit")
    audit["metadata"]["name"] = "a-first"
    both = world()
    both.add(audit)
    assert both.place(3) == "abc"
