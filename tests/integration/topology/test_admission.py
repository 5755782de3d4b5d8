"""From a kubelet's replies and files, through a report, to the verdict that the kubelet would give."""

import copy
import json

import pytest

from moorage.cluster.rejection import Rejection
from moorage.features.topology.keys import CHECKPOINTS, MIRROR
from moorage.features.topology.numa.reasons import NO_ROOM
from moorage_agent.reading import NodeReader
from tests.integration.topology.admission import (
    agent_report,
    exporter_report,
    rejection,
    write_checkpoints,
    write_machine,
)
from tests.integration.topology.node import FIXTURES, GPU

CASES = {case["name"]: case for case in json.loads((FIXTURES / "admission-cases.json").read_text())}

BEYOND_AN_EXPORTER = {
    "half-a-core": "it shows neither cores nor policy options",
    "init-cpu-reused-without-smt": "it is the same as for whole-core-before-init-cpu, which fails",
    "held-device-turned-unhealthy": "it counts the unhealthy device as a healthy one in use",
}
"""The cases for which a NodeResourceTopology holds too little, and why."""


@pytest.mark.parametrize("checkpoints", [True, False], ids=["on the host", "in a pod"])
@pytest.mark.parametrize("case", CASES.values(), ids=CASES.keys())
def test_agents_report_gives_the_kubelets_verdict(tmp_path, case, checkpoints):
    directories = [write_checkpoints(tmp_path, case)] if checkpoints else []
    report = agent_report(case, NodeReader(write_machine(tmp_path, case["machine"]), directories))

    assert (rejection(case, report) is None) == case["verdict"]["admit"], case["why"]


@pytest.mark.parametrize("name", [name for name in CASES if name not in BEYOND_AN_EXPORTER])
def test_exporters_report_gives_the_kubelets_verdict(name):
    case = CASES[name]

    assert (rejection(case, exporter_report(case)) is None) == case["verdict"]["admit"], case["why"]


def verdict_in_words(tmp_path, name):
    case = CASES[name]
    return str(rejection(case, agent_report(case, NodeReader(write_machine(tmp_path, case["machine"]), []))))


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("half-a-core", "pins only whole cores: a container pins 1 cpu, and a core has 2 threads"),
        ("restricted-small-pod-on-a-group", "memory groups: 0+1"),
        ("unhealthy-devices-count-for-width", "unhealthy devices: 2"),
    ],
)
def test_rejection_names_the_cause(tmp_path, name, words):
    assert words in verdict_in_words(tmp_path, name)


def test_agent_remembers_the_zone_of_a_device_that_turns_unhealthy(tmp_path):
    """With zones of 2 and 2 devices, 3 span both. They could not if one zone had 3."""
    case = copy.deepcopy(CASES["one-device-in-each-zone"])
    case["pod"]["spec"]["containers"][0]["resources"] = {"limits": {GPU: "3"}}
    case["nodeStatus"]["capacity"][GPU], case["nodeStatus"]["allocatable"][GPU] = "4", "3"
    case["allocatable"]["devices"] = [
        {"device_ids": [f"gpu-{number}"], "topology": {"nodes": [{"ID": number % 2}]}} for number in range(4)
    ]
    sysfs = write_machine(tmp_path, case["machine"])
    witness = NodeReader(sysfs, [])
    agent_report(case, witness)

    case["allocatable"]["devices"].pop()

    assert rejection(case, agent_report(case, witness)) is None
    assert rejection(case, agent_report(case, NodeReader(sysfs, []))) == Rejection(NO_ROOM)


def test_checkpoint_names_a_static_pod_by_the_kubelets_uid(tmp_path):
    case = copy.deepcopy(CASES["init-keeps-a-cpu"])
    metadata = case["running"][0]["metadata"]
    metadata |= {"annotations": {MIRROR: metadata["uid"]}, "uid": "of-the-mirror-pod"}
    reader = NodeReader(write_machine(tmp_path, case["machine"]), [write_checkpoints(tmp_path, case)])

    (zone,) = agent_report(case, reader)["status"]["topologyZone"][0]["children"]

    assert zone["allocations"] == [
        {"consumer": "default/running-0/of-the-mirror-pod", "requests": {"cpu": "2"}}
    ]


@pytest.mark.parametrize("content", ["", "[]", '{"defaultCpuSet": "0", "entries": {"a": {"b": "3-1"}}}'])
def test_unreadable_checkpoint_is_replaced_by_what_the_pods_specs_tell(tmp_path, content):
    case = CASES["init-keeps-a-cpu"]
    (write_checkpoints(tmp_path, case) / "cpu_manager_state").write_text(content)

    report = agent_report(case, NodeReader(write_machine(tmp_path, case["machine"]), [tmp_path]))

    assert report["metadata"]["annotations"][CHECKPOINTS] == "devices,memory"
    assert rejection(case, report) == Rejection(NO_ROOM)
