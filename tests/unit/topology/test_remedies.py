"""What `explain` advises for a pod that these policies reject."""

import pytest

from moorage.features.registry import FEATURES
from tests.unit.topology.builders import NOW, Topology, cpus, fixed, machine, pod, report

CASES = {
    "numa": ([machine(), report(*cpus(8, 8))], "larger NUMA zones"),
    "overcommit": (
        [
            machine(cpu=16, cpu_overcommit_ratio=2, original_allocatable_cpu=8),
            report(policy="None", overcommit_cpu_manager="static"),
        ],
        "Request less CPU",
    ),
    "overcommit-ratio": ([machine(cpu_overcommit_ratio="NaN")], "correct its overcommit annotations"),
}


@pytest.mark.parametrize(("manifests", "advice"), CASES.values(), ids=CASES.keys())
def test_rejected_pod_gets_the_policys_remedy(manifests, advice):
    world = Topology(*manifests)

    (remedy,) = FEATURES.explain(world.put(pod(fixed(9))).key, world.engine, world.cluster, NOW).remedies

    assert advice in remedy
