"""What a pod counts as while it is resized in place."""

import pytest

from tests.unit.queues.test_limits import Queues, record
from tests.volcano import member, pod_group
from tests.world import pod_manifest


def cpus(amount):
    return {"requests": {"cpu": amount}}


def sized(allocated, actual):
    return {"allocatedResources": {"cpu": allocated}, "resources": cpus(actual)}


def pending(reason):
    return {"conditions": [{"type": "PodResizePending", "status": "True", "reason": reason}]}


RESIZES = {
    "shrinking, not yet allocated": (1, sized(8, 8), {}, 8),
    "shrinking, not yet applied": (1, sized(1, 8), {}, 8),
    "shrinking from a size that is only allocated": (1, sized(8, 2), {}, 8),
    "shrunk": (1, sized(1, 1), {}, 1),
    "growing": (8, sized(1, 1), {}, 8),
    "deferred": (8, sized(1, 1), pending("Deferred"), 8),
    "infeasible": (999, sized(2, 1), pending("Infeasible"), 2),
    "infeasible, up to Kubernetes 1.32": (999, sized(2, 2), {"resize": "Infeasible"}, 2),
    "not started": (4, {}, {}, 4),
}


@pytest.mark.parametrize("level", ["container", "sidecar", "pod"])
@pytest.mark.parametrize(("spec", "sizes", "status", "expected"), RESIZES.values(), ids=RESIZES.keys())
def test_requests(spec, sizes, status, expected, level):
    made, container = pod_manifest("resized"), {"name": "app", "resources": cpus(spec)}
    in_spec, in_status = {
        "container": ({"containers": [container]}, {"containerStatuses": [{"name": "app"} | sizes]}),
        "sidecar": (
            {"initContainers": [container | {"restartPolicy": "Always"}]},
            {"initContainerStatuses": [{"name": "app"} | sizes]},
        ),
        "pod": ({"resources": cpus(spec)}, sizes),
    }[level]
    made |= {"spec": made["spec"] | in_spec, "status": status | in_status}
    assert record(made).requests == {"cpu": expected * 1000}


@pytest.mark.parametrize(("has", "fits"), [(8, False), (1, True)])
def test_a_shrinking_pod_frees_its_queues_limit_once_it_has_shrunk(has, fits):
    queues = Queues({"resources": {"cpu": 8}})
    running = member("running", on="h100", status={"containerStatuses": [{"name": "main"} | sized(has, has)]})
    waiting = member("next")
    for made, amount in ((running, 1), (waiting, 7)):
        made["spec"]["containers"][0]["resources"] = cpus(amount)
    queues.add(pod_group("running", phase="Running"), pod_group("next", phase="Inqueue"), running, waiting)
    assert bool(queues.fits(record(waiting))) == fits
