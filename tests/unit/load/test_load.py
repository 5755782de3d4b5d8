"""A node's load, and the ceilings and scores that rest on it."""

import pytest
from msgspec.structs import replace

from moorage.cluster.kinds import SOURCE, SOURCE_KEY
from moorage.cluster.metrics import METRICS_STATUS, STATUS_KEY, MetricsStatus
from moorage.cluster.source import SourceStatus
from moorage.cluster.timestamp import timestamp
from moorage.features.load.estimates import estimate, load_of
from moorage.features.load.policy import NOT_POLLED
from moorage.features.load.records import LOAD_POLICIES
from moorage.features.load.status import policy_status
from moorage.features.registry import FEATURES
from moorage.features.topology import keys
from moorage.framework.holds import Obstacle
from moorage.framework.pipeline import preemptible
from moorage.framework.policy import NodeView
from moorage.framework.volcano.tasks import choose
from moorage.protocol import NodeSnapshot
from tests.e2e.builders import condition
from tests.load import NOW, load_policy, node_metrics, pod_metrics, sized
from tests.unit.framework.test_tasks import Cycle
from tests.unit.load.sampled import Sampled, record, server, sized_pod
from tests.world import reasons

MI, GI = 2**20, 2**30
OVER = "node would pass the CPU ceiling of LoadPolicy calm"
NEW = record(sized_pod("new"))


def cpu_load(world, name="a"):
    return load_of(NodeView(world.cluster.nodes[name], world.cluster)).used.cpu


def bind_all(world, count):
    """The nodes that so many pods get in turn, with "-" for one that waits."""
    landed = ""
    for number in range(count):
        pod = world.put(record(sized_pod(f"burst-{number}")))
        name = min(world.filter(pod).nodes, default="")
        world.put(replace(pod, node=name))
        landed += name or "-"
    return landed


def two_containers(first, second):
    return {"containers": [{"name": "a", "resources": first}, {"name": "b", "resources": second}]}


ESTIMATES = {
    "a limit": (sized({"cpu": 1, "memory": "1Gi"}, {"cpu": 2, "memory": "10Gi"}), (1700, 7 * GI)),
    "requests alone": (sized({"cpu": 2, "memory": "10Gi"}), (1700, 7 * GI)),
    "neither, which is not scaled": (sized(), (250, 200 * MI)),
    "a sidecar's limit does not cap an unlimited container": (
        two_containers({"requests": {"cpu": 4}}, {"requests": {"cpu": "100m"}, "limits": {"cpu": 1}}),
        (4250, 200 * MI),
    ),
    "an init container's limit": (
        sized({"cpu": 1})
        | {"initContainers": [{"resources": {"requests": {"cpu": 1}, "limits": {"cpu": 8}}}]},
        (850, 200 * MI),
    ),
    "the pod's own limit, and overhead": (
        sized({"cpu": 1}, {"cpu": 8}) | {"resources": {"limits": {"cpu": 3}}, "overhead": {"cpu": 1}},
        (3400, 200 * MI),
    ),
}


@pytest.mark.parametrize(("spec", "expected"), ESTIMATES.values(), ids=ESTIMATES)
def test_estimate(spec, expected):
    assert estimate(record(sized_pod("new", spec))) == expected


def test_koordinators_example_takes_one_pod_and_refuses_the_second():
    world = Sampled(server("a"), node_metrics("a", cpu=8), load_policy(cpu=65))
    assert world.scores(NEW)["a"] == pytest.approx((3.9375 + 9.9695) / 2, abs=0.001)
    assert bind_all(world, 1) == "a"

    ((_, _, why),) = world.filter(NEW).details()
    assert (
        str(why) == f"{OVER}: 71% of 16 is over 65%: 8 measured, 1700m estimated for other pods,"
        " and 1700m for this one"
    )


@pytest.mark.parametrize(("used", "fits"), [("8779m", True), ("8780m", False)])
def test_a_load_is_rounded_to_a_whole_percent_and_may_equal_the_ceiling(used, fits):
    assert bool(Sampled(server("a"), node_metrics("a", cpu=used), load_policy(cpu=65)).fits(NEW)) == fits


def test_memory_has_its_own_ceiling():
    world = Sampled(server("a"), node_metrics("a", cpu=0, memory="58Gi"), load_policy(cpu=65, memory=90))
    assert reasons(world.filter(NEW)) == {"node would pass the memory ceiling of LoadPolicy calm"}


def test_a_burst_stops_at_the_ceiling_before_any_sample_shows_it():
    world = Sampled(server("a"), server("b"), node_metrics("a", cpu=8), node_metrics("b", cpu=0))
    world.add(load_policy(cpu=65))
    assert bind_all(world, 9) == "abbbbbb--"


def test_a_held_pod_counts_until_it_is_bound_and_then_counts_once():
    world = Sampled(server("a"), node_metrics("a", cpu=7), load_policy(cpu=65))
    first, second, third = (world.put(record(sized_pod(name))) for name in "123")
    assert world.filter(first).nodes == world.filter(second).nodes == {"a"}
    assert world.filter(third).obstacle is Obstacle.HOLDS
    world.put(replace(first, node="a"))
    assert world.fits(second) == {"a"}


def restarted(made, age):
    running = {"name": "main", "state": {"running": {"startedAt": timestamp(NOW - age)}}}
    return made | {"status": made["status"] | {"containerStatuses": [running]}}


SIBLING = [sized_pod("sibling", on="a", age=900), pod_metrics("sibling", cpu=1)]
ADDED = {
    "a pod that ran for the whole window": ([sized_pod("p", on="a", age=15)], 0),
    "one that started during it": ([sized_pod("p", on="a", age=14)], 1700),
    "one that has not started": ([sized_pod("p", on="a")], 1700),
    "one whose container started late": ([restarted(sized_pod("p", on="a", age=900), 5)], 1700),
    "one that no policy selects": ([sized_pod("p", on="a", age=5, app="other")], 1700),
    "an old one with a sample": ([sized_pod("p", on="a", age=60), pod_metrics("p", cpu=1)], 0),
    "an old one that the list of pods lacks": ([sized_pod("p", on="a", age=60), *SIBLING], 1700),
    "a young one with a sample": ([sized_pod("p", on="a", age=10), pod_metrics("p", cpu=1)], 700),
    "a young one above its estimate": ([sized_pod("p", on="a", age=10), pod_metrics("p", cpu=2)], 0),
    "a young one with a shorter window": (
        [sized_pod("p", on="a", age=10), pod_metrics("p", cpu="1500m", window=10)],
        700,
    ),
    "one with its predecessor's sample": (
        [sized_pod("p", on="a", age=5), pod_metrics("p", cpu=1, at=NOW - 6)],
        1700,
    ),
    "one whose sample is newer than the node's": (
        [sized_pod("p", on="a", age=-5), pod_metrics("p", cpu=1, at=NOW + 15)],
        1700,
    ),
}


@pytest.mark.parametrize(("objects", "added"), ADDED.values(), ids=ADDED)
def test_what_a_bound_pod_adds_to_the_sample(objects, added):
    assert cpu_load(Sampled(server("a"), node_metrics("a", cpu=4), *objects)) == 4000 + added


def test_a_pod_that_was_starting_when_the_sample_came_counts_until_the_next():
    world = Sampled(server("a"), sized_pod("p", on="a"), node_metrics("a", cpu=4))
    world.add(sized_pod("p", on="a", age=900))
    assert cpu_load(world) == 5700
    world.sample(node_metrics("a", cpu=5))
    assert cpu_load(world) == 5000


def test_a_resource_that_the_sample_lacks_goes_by_estimates():
    sample = node_metrics("a", cpu=0) | {"usage": {"memory": "1Gi"}}
    assert cpu_load(Sampled(server("a"), sized_pod("p", on="a", age=900), sample)) == 1700


def test_the_ceiling_is_a_share_of_the_real_allocatable():
    inflated = server("a", cpu=32)
    inflated["metadata"]["labels"][keys.POOL] = "dense"
    inflated["metadata"]["annotations"] = {
        keys.ORIGINAL.format("allocatable", "cpu"): "16",
        keys.RATIO.format("cpu"): "2",
    }
    assert reasons(Sampled(inflated, node_metrics("a", cpu=10), load_policy(cpu=65)).filter(NEW)) == {OVER}


def test_a_new_node_is_usable_at_once_and_a_burst_stops_there_too():
    world = Sampled(server("a"), server("n"), node_metrics("a", cpu=15), load_policy(cpu=65))
    assert world.scores(NEW)["n"] > 9
    assert bind_all(world, 7) == "nnnnnn-"


def test_a_pod_that_no_idle_node_could_take_is_told_so():
    world = Sampled(server("a"), node_metrics("a", cpu=0), load_policy(cpu=65))
    large = record(sized_pod("large", sized({"cpu": 1}, {"cpu": 13})))
    assert reasons(world.filter(large)) == {"pod alone would pass the CPU ceiling of LoadPolicy calm"}


def test_with_no_metrics_pods_are_placed_and_scored_by_their_requests():
    heavy = sized_pod("heavy", sized({"cpu": 1}, {"cpu": 16}), on="a")
    world = Sampled(
        server("a"), server("b"), heavy, sized_pod("p", sized({"cpu": 7}), on="b"), load_policy(cpu=1)
    )
    assert world.fits(NEW) == {"a", "b"}
    assert not world.attempt(NEW).needs_hold
    assert dict(world.scores(NEW)) == {"a": pytest.approx(9.375), "b": pytest.approx(7.5)}
    world.put(NEW)
    assert "placed by their requests" in FEATURES.explain(NEW.key, world.engine, world.cluster, 0).notes[0]


def test_pods_under_a_ceiling_wait_for_the_first_poll_and_no_longer():
    world = Sampled(server("a"), load_policy(cpu=65))
    world.cluster.put(SOURCE, SOURCE_KEY, SourceStatus("open", NOW, live=True))
    assert reasons(world.filter(NEW)) == {NOT_POLLED.reason}
    world.cluster.put(METRICS_STATUS, STATUS_KEY, MetricsStatus("503"))
    assert world.fits(NEW) == {"a"}


def test_ceilings_apply_on_the_selected_nodes_and_every_policy_counts():
    nodes = [server(name, pool=name) for name in "abc"]
    world = Sampled(*nodes, *(node_metrics(name, cpu=8) for name in "abc"))
    world.add(load_policy(cpu=90), load_policy("strict", nodes={"pool": "a"}, cpu=50))
    assert world.fits(NEW) == {"b", "c"}
    assert len(set(world.scores(NEW).values())) == 1


@pytest.mark.parametrize("options", [{"app": "other"}, {"owner": "DaemonSet/logs"}], ids=str)
def test_other_pods_pass_even_while_no_worker_answers(options):
    world = Sampled(server("a"), node_metrics("a", cpu=16), load_policy(cpu=65))
    pod, summary = (
        record(sized_pod("new", **options)),
        FEATURES.summarize(world.engine.policies, world.cluster),
    )
    assert not world.attempt(pod).concerned
    assert (summary.covers_pod(pod), summary.covers_pod(NEW)) == (False, True)


def test_a_policy_without_ceilings_scores_and_never_makes_a_pod_wait():
    world = Sampled(
        server("a"), server("b"), node_metrics("a", cpu=16), node_metrics("b", cpu=2), load_policy()
    )
    assert world.fits(NEW) == {"a", "b"}
    assert world.scores(NEW)["b"] > world.scores(NEW)["a"]
    assert not world.attempt(NEW).needs_hold
    assert not FEATURES.summarize(world.engine.policies, world.cluster).covers_pod(NEW)


def test_under_volcano_a_score_counts_the_tasks_that_were_steered_in_this_cycle():
    class SampledCycle(Sampled, Cycle):
        pass

    cycle = SampledCycle(
        server("a"), server("b"), node_metrics("a", cpu=6), node_metrics("b", cpu=0), load_policy()
    )
    steered, on_nodes = "", {"a": set(), "b": set()}
    for number in range(6):
        task = replace(
            record(sized_pod(f"task-{number}")), annotations={"scheduling.k8s.io/group-name": "job"}
        )
        assert not cycle.attempt(task).is_limited
        shown = [NodeSnapshot(name, frozenset(tasks)) for name, tasks in on_nodes.items()]
        (name,) = cycle.ask(choose, task, *shown).nodes
        on_nodes[name].add(task.uid)
        steered += name
    assert steered == "bbbbab"


def test_audit_rejects_nothing_and_scores_nothing():
    world = Sampled(server("a"), node_metrics("a", cpu=16), load_policy(mode="Audit", cpu=65))
    assert not world.attempt(NEW).concerned
    assert reasons(world.engine.audits(NEW, world.cluster)["load-audit"].filter({"a"})) == {OVER}


def test_preemption_frees_an_estimate_but_not_measured_use():
    old, young = sized_pod("old", on="a", age=900), sized_pod("young", on="a", age=1)
    world = Sampled(server("a"), old, young, node_metrics("a", cpu=8), load_policy(cpu=65))
    assert preemptible(world.attempt(NEW), {"a": {"young"}}, world.now) == ["a"]
    assert preemptible(world.attempt(NEW), {"a": {"old"}}, world.now) == []


def test_an_invalid_policy_holds_its_own_pods():
    world = Sampled(server("a"), load_policy(cpu=650))
    assert reasons(world.filter(NEW)) == {
        "a LoadPolicy of the pod is invalid: calm: spec.ceilings.cpu: Expected `int` <= 100"
    }
    assert world.fits(record(sized_pod("other", app="other"))) == {"a"}


STATUSES = {
    "all is well": ([node_metrics("a", cpu=12)], "", "Enforcing", "Polled", (1, 1)),
    "a poll has failed": ([node_metrics("a", cpu=2)], "503", "Enforcing", "PollFailed", (1, 0)),
    "no sample is left": ([], "503", "NoMetrics", "NoMetrics", (0, 0)),
}


@pytest.mark.parametrize(
    ("samples", "problem", "ready", "available", "counts"), STATUSES.values(), ids=STATUSES
)
def test_status(samples, problem, ready, available, counts):
    cluster = Sampled(server("a"), server("b"), *samples, load_policy(cpu=65)).cluster
    status = policy_status(cluster.all(LOAD_POLICIES)["calm"], cluster, MetricsStatus(problem))
    assert condition(status, "Ready")["reason"] == ready
    assert condition(status, "MetricsAvailable")["reason"] == available
    assert problem in condition(status, "MetricsAvailable")["message"]
    assert (status["nodes"], status["sampledNodes"], status["nodesOverCeiling"]) == (2, *counts)


def test_table():
    world = Sampled(
        server("a"), server("n"), sized_pod("p", on="a"), node_metrics("a", cpu=8), load_policy(cpu=65)
    )
    rows = list(FEATURES.tables["load"].rows(world.engine, world.cluster, NOW))
    assert [(row["cpu"]["used"], row["sample"], row["estimatedPods"], row["ceilings"]) for row in rows] == [
        (9700, "current", 1, "CPU 65% (calm)"),
        (0, "none", 0, "CPU 65% (calm)"),
    ]


BAD_SAMPLES = {
    "usage is negative": {"usage": {"cpu": "-1"}},
    "neither cpu nor memory": {"usage": {}},
    "is not a quantity": {"usage": {"cpu": "lots"}},
    "window: '15' is not a duration": {"window": "15"},
    "timestamp: 'noon' is not a time": {"timestamp": "noon"},
}


@pytest.mark.parametrize(("cause", "fields"), BAD_SAMPLES.items(), ids=BAD_SAMPLES)
def test_a_bad_sample_is_refused_with_its_cause(cause, fields):
    with pytest.raises(ValueError, match=cause):
        record(node_metrics("a", cpu=1) | fields)


def test_units_are_those_of_metrics_server():
    sample = record(node_metrics("a", cpu="137264381n", memory="1843212Ki") | {"window": "1m0.043s"})
    assert (sample.usage, sample.window) == ({"cpu": 138, "memory": 1843212 * 1024}, pytest.approx(60.043))


def test_a_poll_that_only_measured_overcommit_needed_does_not_open_a_new_ceiling():
    world = Sampled(server("a"), load_policy(cpu=65))
    world.cluster.put(SOURCE, SOURCE_KEY, SourceStatus("open", NOW, live=True))
    world.cluster.put(METRICS_STATUS, STATUS_KEY, MetricsStatus(only_pods=True))
    assert reasons(world.filter(NEW)) == {NOT_POLLED.reason}
