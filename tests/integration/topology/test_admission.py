"""From a kubelet's replies and files, through a report, to the verdict that the kubelet would give."""

import json

import pytest

from moorage_agent.reading import NodeReader
from tests.integration.topology.admission import (
    agent_report,
    exporter_report,
    rejection,
    write_checkpoints,
    write_machine,
)
from tests.integration.topology.node import FIXTURES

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
