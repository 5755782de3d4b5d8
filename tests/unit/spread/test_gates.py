"""The choice of a gated pod's group, and the patch and registration that go with it."""

import random
from collections import Counter
from itertools import product

import msgspec
import pytest
from msgspec.structs import replace

from moorage.cluster.pod import GATE
from moorage.cluster.selector import Requirement, matches
from moorage.features.registry import FEATURES
from moorage.features.spread.affinity import group_affinities
from moorage.features.spread.costs import wanted_costs
from moorage.features.spread.gating import gate_scopes
from moorage.features.spread.lookup import plans
from moorage.features.spread.records import SpreadGroup
from moorage.features.spread.survey import survey
from moorage.framework.gates.registration import MAX_ENTRIES, wanted_entries
from moorage.framework.holds import PINS, Obstacle
from moorage.framework.pipeline import decide_at_gate
from moorage.framework.quota import AFFINITY_ANNOTATION
from moorage_cli.sandbox.nodes import made_up_node
from tests.e2e.builders import GROUP, HOSTNAME, ZONE, group, manifest, spread_over, spread_policy
from tests.e2e.gates.steps import cluster_policy, policy
from tests.unit.spread.builders import node, pod
from tests.unit.spread.test_unusable_groups import among, mounting, volume
from tests.volcano import GPU
from tests.world import World, deployment, workload


def decide(world, name="new", spec=None, **options):
    gated = world.put(replace(pod(name, spec, **options), gates=(GATE,)))
    result = decide_at_gate(world.engine.gate_attempt(gated, world.cluster), 1, world.now)
    world.cluster.put(PINS, gated.uid, result.record)
    return result


def pin(world, name):
    """Decide, and store the pod as the controller's patch leaves it."""
    result = decide(world, name)
    affinity = {AFFINITY_ANNOTATION: msgspec.json.encode(result.pinning.requirements).decode()}
    return world.put(
        replace(result.record.pod, gates=(), annotations={**result.pinning.annotations, **affinity})
    )


def group_of(result):
    return result.pinning.annotations["moorage.dev/group"] if result.pinning else result.obstacle


def test_a_pod_counts_once_from_the_choice_until_it_runs_on_a_node_that_the_watch_has_not_shown():
    world = World(node("a1"), *deployment(3), policy(group("a", max=2)))
    first = decide(world, "first")
    pinned = replace(first.record.pod, gates=(), annotations=dict(first.pinning.annotations))
    assert group_of(decide(world, "second")) == "a"
    for state in (first.record.pod, pinned, replace(pinned, node="a2"), replace(pinned, node="a1")):
        world.put(state)
        assert group_of(decide(world, "second")) == "a"
        assert group_of(decide(world, "third")) is Obstacle.FULL


def test_a_gated_pod_that_copies_the_annotation_takes_no_seat():
    world = World(*deployment(2), policy(group("a", max=1)))
    world.put(replace(pod("copy"), gates=(GATE,), annotations={"moorage.dev/group": "a"}))
    assert group_of(decide(world)) == "a"


@pytest.mark.parametrize("where", [among(ZONE, "east"), among(HOSTNAME, "a1")], ids=["zone", "host"])
def test_a_bound_volume_decides_the_group(where):
    nodes = [node("a1", "east"), *([node("b1", "west")] if where["key"] == ZONE else [])]
    world = World(*nodes, *volume(where), *deployment(1), policy(group("a"), group("b", 9)))
    assert group_of(decide(world, spec=mounting())) == "a"


def test_a_pod_stays_gated_until_its_claim_is_known():
    world = World(node("a1"), *deployment(1), policy(group("a")))
    assert group_of(decide(world, spec=mounting())) is Obstacle.UNSEEN


def test_a_groups_tolerations_count_for_that_group_alone():
    tolerant = group("b", tolerations=[{"key": "spot", "operator": "Exists"}])
    world = World(
        node("a1", taint="spot"), node("b1", taint="spot"), *deployment(4), policy(group("a"), tolerant)
    )
    assert [group_of(decide(world, f"web-{number}")) for number in range(4)] == ["b"] * 4


def test_an_extender_holds_only_a_pod_that_missed_the_gate_to_the_max():
    world = World(node("a1"), *deployment(3), policy(group("a", max=1)))
    pinned = pin(world, "first")
    summary = FEATURES.summarize(world.engine.policies, world.cluster)
    assert (world.fits(pinned), summary.covers_pod(pinned)) == ({"a1"}, False)
    assert (world.fits(pod()), summary.covers_pod(pod())) == (set(), True)

    world.add(policy(group("a")))
    assert not FEATURES.summarize(world.engine.policies, world.cluster).covers_pod(pod())


def test_a_renamed_group_keeps_the_pods_that_are_pinned_to_it():
    world = World(*deployment(3), policy(group("a", max=1)))
    pin(world, "first")
    world.add(policy(group("a", max=1) | {"name": "spot"}))
    assert group_of(decide(world)) is Obstacle.FULL


def asking(**requests):
    return {"containers": [{"name": "main", "resources": {"requests": requests}}]}


def test_a_group_of_small_nodes_keeps_its_share_and_one_without_devices_does_not():
    nodes = [
        made_up_node("a1", {GROUP: "a"}, {"cpu": "64", GPU: "8"}),
        made_up_node("b1", {GROUP: "b"}, {"cpu": "2"}),
    ]
    for requests, expected in (({"cpu": "4"}, {"a": 3, "b": 7}), ({GPU: "1"}, {"a": 10})):
        world = World(*nodes, *deployment(10), policy(group("a", 3), group("b", 7)))
        assert Counter(group_of(decide(world, f"web-{n}", asking(**requests))) for n in range(10)) == expected


def test_a_pod_that_can_use_no_group_is_kept_out_of_those_with_a_max():
    nodes = [made_up_node("a1", {GROUP: "a"}), made_up_node("gpu", {}, {GPU: "8"})]
    world = World(*nodes, *deployment(1), policy(group("a", max=2)))
    assert decide(world, spec=asking(**{GPU: "1"})).pinning.requirements == (
        Requirement(GROUP, "NotIn", ("a",)),
    )


@pytest.mark.parametrize(
    ("zones", "weights", "replicas"),
    [
        ({"a": "xyz"}, (3, 7), 10),
        ({"a": "xyz", "b": "xyz"}, (1, 1), 14),
        ({"a": "xyz", "b": "xy"}, (1, 2), 30),
    ],
    ids=["an empty group", "full groups", "a full group that lacks a zone"],
)
def test_zones_and_weights_are_planned_for_the_nodes_that_will_come(zones, weights, replicas):
    nodes = (
        made_up_node(f"{name}-{zone}", {GROUP: name, ZONE: zone}, {"pods": "1"})
        for name, each in zones.items()
        for zone in each
    )
    world = World(*nodes, *deployment(replicas), policy(*map(group, "ab", weights)))

    pinnings = [decide(world, f"web-{number}", spread_over(ZONE)).pinning for number in range(replicas)]

    per_zone = Counter(each.requirements[-1] for each in pinnings)
    assert {each.key for each in per_zone} == {ZONE}
    assert (len(per_zone), max(per_zone.values()) - min(per_zone.values()) <= 1) == (3, True)
    assert sum(each.group.startswith("a@") for each in pinnings) == replicas * weights[0] // sum(weights)


@pytest.mark.parametrize(
    "spec",
    [
        {"podSelector": {"matchLabels": {"app": "my app"}}},
        {"podSelector": {"matchExpressions": [{"key": "a..b/c", "operator": "Exists"}]}},
        {"groups": [group("a", tolerations=[{"key": "spot:true", "operator": "Exists"}])]},
        {"excludedOwnerKinds": ["CronJob"]},
    ],
)
def test_what_the_api_server_would_refuse_makes_the_policy_invalid(spec):
    broken = policy(group("a"))
    broken["spec"] |= spec
    ((plan,),) = plans(World(broken).cluster).values()
    assert plan.error


def across(sizes, order, **spec):
    """Place workloads of these sizes under the extender, and count each one's pods per group."""
    fleet = cluster_policy(group("a", 3), group("b", 7), rounding="AcrossWorkloads", **spec)
    world = World(node("a1"), node("b1"), fleet)
    world.add(*(workload("ReplicaSet", f"w{number}", replicas=size) for number, size in enumerate(sizes)))
    counts = [Counter() for _ in sizes]
    for number in order:
        counts[number].update(world.place(owner=f"ReplicaSet/w{number}"))
    return counts


def test_30_one_pod_workloads_land_9_and_21_under_the_extender():
    assert sum(across([1] * 30, range(30)), Counter()) == {"a": 9, "b": 21}


@pytest.mark.parametrize("seed", range(10))
def test_rounding_across_workloads_keeps_each_within_one_pod_of_its_share(seed):
    dice = random.Random(seed)
    sizes = [dice.randint(1, 6) for _ in range(20)]
    order = [number for number, size in enumerate(sizes) for _ in range(size)]
    dice.shuffle(order)
    counts = across(sizes, order)
    assert all(abs(each["a"] - 0.3 * size) < 1 for each, size in zip(counts, sizes, strict=True))
    assert abs(sum(each["a"] for each in counts) - 0.3 * sum(sizes)) <= 2


@pytest.mark.parametrize("seed", range(10))
def test_the_pods_that_outlast_a_scale_down_even_out_whichever_workloads_have_a_choice(seed):
    world = World(
        node("a1"), node("b1"), cluster_policy(group("a", 3), group("b", 7), rounding="AcrossWorkloads")
    )
    for number, has_both in enumerate(random.Random(seed).sample([True] * 6 + [False] * 4, 10)):
        world.add(workload("ReplicaSet", f"w{number}", replicas=2))
        world.run(options={"owner": f"ReplicaSet/w{number}"}, a1=has_both, b1=2 - has_both)
    fleet, last = {}, Counter()
    for spread in survey(world.cluster, set()):
        costs = wanted_costs(spread, fleet=fleet)
        last.update(each.node for each in spread.pods if costs[each.uid] == -1)
    assert last == {"a1": 3, "b1": 7}


def test_a_cluster_policy_selects_by_the_namespaces_labels_and_leaves_out_kinds_of_owner():
    fleet = cluster_policy(
        group("b"), namespaceSelector={"matchLabels": {"tier": "web"}}, excludedOwnerKinds=["Job", "Pod"]
    )
    world = World(node("a1"), node("b1"), *deployment(1), workload("Job"), fleet)
    assert world.fits() == {"a1", "b1"}
    namespace = manifest("v1", "Namespace", "default")
    namespace["metadata"]["labels"] = {"tier": "web"}
    world.add(namespace)
    assert world.fits() == {"b1"}
    assert FEATURES.summarize(world.engine.policies, world.cluster).covers_pod(pod())
    for owner in ("Job/web", None):
        assert world.fits(pod(owner=owner, api_version="batch/v1")) == {"a1", "b1"}


REQUIREMENTS = [
    *(Requirement(key, operator, (value,)) for key, operator, value in product("xy", ("In", "NotIn"), "12")),
    *(Requirement(key, operator) for key, operator in product("xy", ("Exists", "DoesNotExist"))),
]
LABEL_SETS = [
    {key: value for key, value in zip("xy", values, strict=True) if value}
    for values in product(["", *"123"], repeat=2)
]


def test_a_groups_affinity_matches_exactly_the_nodes_that_belong_to_it():
    dice, written = random.Random(0), 0
    for _ in range(2000):
        groups = [
            SpreadGroup(name, tuple(dice.sample(REQUIREMENTS, dice.randint(0, 2))))
            for name in "abc"[: dice.randint(1, 3)]
        ]
        try:
            affinities = group_affinities(groups)
        except ValueError:
            continue
        written += len(groups) > 1
        for labels in LABEL_SETS:
            first = next((at for at, each in enumerate(groups) if matches(each.node_selector, labels)), None)
            assert [at for at, each in enumerate(affinities) if matches(each, labels)] == [first][
                : first is not None
            ]
    assert written > 200


def entries_of(*policies):
    return wanted_entries({}, gate_scopes(World(*policies).cluster), {"kube-system"}, "kube-system")[0][:-1]


def in_namespace(made, namespace):
    return made | {"metadata": made["metadata"] | {"namespace": namespace}}


def test_only_a_policy_with_a_max_fails_closed_and_alike_policies_share_an_entry():
    weights = (in_namespace(policy(group("a")), name) for name in ("one", "two"))
    limits, weights = entries_of(
        *weights, policy(group("a", max=1)), spread_policy(group("a"), app="scheduled")
    )
    assert (limits["failurePolicy"], weights["failurePolicy"]) == ("Fail", "Ignore")
    assert list(weights["namespaceSelector"]["matchExpressions"][0]["values"]) == ["one", "two"]


def test_the_registration_stays_small_however_many_policies_there_are():
    assert (
        len(entries_of(*(policy(group("a"), app=f"app-{number}") for number in range(MAX_ENTRIES + 1)))) == 1
    )
