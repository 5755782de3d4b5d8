"""Which pods the controller may take for Moorage's."""

import pytest

from moorage.cluster.timestamp import timestamp
from moorage.features.registry import BuiltInConfig as Config
from moorage.framework.schedulers import SCHEDULER_CALLS, SchedulerCall, Schedulers, call_keys
from tests.world import World, pod

GPU = {"requests": {"nvidia.com/gpu": 1}}
OTHER = {"scheduler": "other"}
EXEMPT = {"namespace": "kube-system"}

CASES = {
    # The pod that was filtered at 100, a pod that was bound and when it was made, the pod in question.
    "no call at all": (None, None, {}, False),
    "a call": ({}, None, {}, True),
    "a call from another scheduler": (OTHER, None, {}, False),
    "an exempt pod": ({}, None, EXEMPT, False),
    "a pod bound in the same moment": ({}, ({}, 101), {}, True),
    "a later pod bound without a call": ({}, ({}, 102), {}, False),
    "a later pod of another scheduler": ({}, (OTHER, 200), {}, True),
    "a later exempt pod": ({}, (EXEMPT, 200), {}, True),
    "a later pod with no workload": ({}, ({"owner": None}, 200), {}, True),
    "a plain pod's call speaks for a GPU pod": ({}, None, GPU, True),
    "a GPU pod's call speaks for a GPU pod": (GPU, None, GPU, True),
    "a GPU pod's call may be due to managedResources": (GPU, None, {}, False),
}


@pytest.mark.parametrize(("filtered", "bound", "asked", "expected"), CASES.values(), ids=CASES.keys())
def test_whether_a_pods_scheduler_calls_moorage(filtered, bound, asked, expected):
    world = World()
    if filtered is not None:
        world.cluster.put(SCHEDULER_CALLS, call_keys(pod(fields=filtered))[-1], SchedulerCall(1, 100))
    if bound:
        world.put(pod("bound", on="a1", fields=bound[0] | {"created": timestamp(bound[1])}))
    assert Schedulers(world.cluster, Config()).ask_about(pod(fields=asked)) is expected


def test_a_claim_without_a_pod_is_left_alone_until_some_scheduler_has_called():
    cluster = World().cluster
    schedulers = Schedulers(cluster, Config())
    assert not schedulers.ask_about_all([], "default")
    cluster.put(SCHEDULER_CALLS, "default-scheduler", SchedulerCall(1, 100))
    assert schedulers.ask_about_all([], "default")
    assert not schedulers.ask_about_all([], "kube-system")
