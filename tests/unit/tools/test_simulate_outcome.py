"""When a simulation is over, and what it reports."""

from types import SimpleNamespace

import msgspec
import pytest

from moorage.features.registry import BuiltInConfig as Config
from moorage_cli.simulate.mirror import Mirror
from moorage_cli.simulate.outcome import compare, sum_up
from moorage_cli.simulate.report import report_lines
from moorage_cli.simulate.rollouts import estimated_strandings
from moorage_cli.simulate.settling import quiet_needed, unfinished
from moorage_cli.simulate.wiring import Wiring
from tests import world as made
from tests.e2e.builders import manifest
from tests.unit.rules.test_rules import rule
from tests.world import owned, pod_manifest, workload

SCHEDULERS = ("default-scheduler",)
FULL = "0/2 nodes are available: 2 Too many pods."
REPLICA_SET = owned(workload("ReplicaSet", "web-1"), "Deployment/web")


def pod(name, *, on="", refused="", reason="Unschedulable", scheduler="default-scheduler"):
    made = pod_manifest(name, on=on)
    made["spec"]["schedulerName"] = scheduler
    condition = {"type": "PodScheduled", "status": "False", "reason": reason, "message": refused}
    return made | {
        "status": {"phase": "Running" if on else "Pending", "conditions": [condition] * bool(refused)}
    }


def gated(made):
    return made | {"spec": made["spec"] | {"schedulingGates": [{"name": "example.com/gate"}]}}


def mirror_of(*items):
    mirror = Mirror()
    for item in items:
        mirror.take(item["kind"], "ADDED", item)
    return mirror


def outcome(before, after, unsettled=""):
    return sum_up(compare([REPLICA_SET, *before], after, {}, SCHEDULERS).values(), unsettled, [])


UNSEEN_CHANGE = manifest("apps/v1", "StatefulSet", "web", spec={}, status={"observedGeneration": 1})
UNSEEN_CHANGE["metadata"]["generation"] = 2
ENDS = {
    "a running pod": (pod("a", on="a1"), True),
    "a refused pod": (pod("a", refused=FULL), True),
    "a gated pod": (gated(pod("a", refused="gated", reason="SchedulingGated")), True),
    "a pod whose gate was just lifted": (pod("a", refused="gated", reason="SchedulingGated"), False),
    "another scheduler's pod": (pod("a", scheduler="volcano"), True),
    "a pod that was not tried": (pod("a"), False),
    "a failed call": (pod("a", refused="timed out", reason="SchedulerError"), False),
    "a call that beat the watch": (pod("a", refused="Moorage has not seen the pod's owner yet"), False),
    "a change that no controller has seen": (UNSEEN_CHANGE, False),
}


@pytest.mark.parametrize(("item", "is_end"), ENDS.values(), ids=ENDS.keys())
def test_what_ends_a_run(item, is_end):
    assert (unfinished(mirror_of(item), SCHEDULERS) == "") == is_end


def test_controller_that_fails_to_create_a_pod_has_acted():
    about = {"kind": "StatefulSet", "namespace": "default", "name": "web"}
    event = manifest("v1", "Event", "web.1", involvedObject=about, message="forbidden")

    assert unfinished(mirror_of(UNSEEN_CHANGE, event), SCHEDULERS) == ""


def test_waiting_pod_gets_the_time_to_overflow():
    assert quiet_needed(mirror_of(pod("a", refused=FULL)), Config(), overflows=True) > 10
    assert quiet_needed(mirror_of(pod("a", on="a1")), Config(), overflows=True) < 10


def test_json_has_what_changed_and_what_waits():
    before = [pod("stays", on="a1"), pod("goes", on="a2"), pod("freed"), pod("stuck")]
    after = [
        pod("stays", on="a1"),
        pod("freed", on="a2"),
        pod("stuck", refused=FULL),
        pod("new", refused=FULL),
    ]

    result = msgspec.to_builtins(outcome(before, after))

    assert [result[key] for key in ("ok", "placed", "removed", "pending")] == [False, 1, 1, 2]
    (web,) = result["workloads"]
    assert (web["kind"], web["name"]) == ("Deployment", "web")
    assert web["placed"] == [{"pod": "default/freed", "node": "a2"}]
    assert web["removed"] == [{"pod": "default/goes", "node": "a2"}]
    assert web["pending"] == [
        {"pod": "default/new", "reason": FULL, "inDump": False},
        {"pod": "default/stuck", "reason": FULL, "inDump": True},
    ]


def test_run_is_ok_only_if_it_settled():
    assert outcome([], [pod("a", on="a1")]).ok
    assert not outcome([], [pod("a", on="a1")], unsettled="pods were still changing").ok


def test_report_stays_short_for_many_pods():
    after = [pod(f"p{number}", on=f"n{number:04}") for number in range(1000)]
    after += [pod(f"w{number}", refused=f"{FULL} preemption: no use") for number in range(1000)]

    *_, placed, pending = report_lines(outcome([], after))

    assert placed.endswith("1 on n0007, 992 on 992 more")
    assert pending == f"  Pending  1000: {FULL}"


@pytest.mark.parametrize(
    ("calls_moorage", "stranded"), [(True, [("CloneSet", "default", "web")]), (False, [])]
)
def test_an_operators_workload_is_stranded_by_a_policy_that_no_node_meets(calls_moorage, stranded):
    nowhere = rule("nowhere", require='node.name == ""')
    world = made.World(made.node("a1"), nowhere)
    world.put(made.pod("cloned", owner="CloneSet/web", api_version="apps.kruise.io/v1alpha1", on="a1"))
    world.put(made.pod("bare", owner=None, on="a1"))
    wiring = Wiring({"default-scheduler": calls_moorage}, has_webhook=False)
    scenario = SimpleNamespace(wiring=wiring, config=world.engine.config, change=[nowhere])
    assert list(estimated_strandings(scenario, world.cluster)) == stranded
