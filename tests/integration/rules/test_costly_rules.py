"""Costly rules over 1,000 nodes, through the real services with their default settings."""

import pytest

from moorage_cli.waiting import wait_until
from tests.running import run_on_files
from tests.unit.rules.test_rules import rule
from tests.volcano import node_info, task
from tests.world import node, pod_manifest

NAMES = [f"node-{number:04}" for number in range(1000)]
PAIRS = 'pod.labels.all(a, pod.labels.all(b, (a + b + node.name).matches("^[\\\\w-]+$")))'
RULES = {
    "names": {"require": 'node.name.matches("^[\\\\w-]{1,63}$")'},
    "pairs": {"require": f'{PAIRS} && node.name.endsWith("0")', "score": f"{PAIRS} ? 10 : 0"},
    "cheap": {"require": 'node.name == "node-0007"'},
}
NO_TIME = "Moorage has not had time to check PlacementRule pairs on the node"


@pytest.fixture(scope="module")
async def moorage(tmp_path_factory):
    rules = [rule(name, podSelector={"matchLabels": {"app": name}}, **spec) for name, spec in RULES.items()]
    directory = tmp_path_factory.mktemp("rules")
    async with run_on_files(directory, *map(node, NAMES), *rules, replicas=2) as running:
        yield running


def labelled(app, labels=0, namespace="default"):
    made = pod_manifest(f"{app}-{labels}", app=app, **{f"label-{number}": "" for number in range(labels)})
    made["metadata"]["namespace"] = namespace
    return made


async def filtered(moorage, pod, names=NAMES):
    answer = await moorage.ask("/scheduler/predicates", {"Pod": pod, "NodeNames": names})
    assert not answer.get("Error")
    reasons = (answer.get("FailedNodes") or {}) | (answer.get("FailedAndUnresolvableNodes") or {})
    return answer.get("NodeNames") or [], set(reasons.values())


async def comes_to_pass(moorage, pod, expected, names=NAMES):
    async def is_finished():
        passed, _ = await filtered(moorage, pod, names)
        assert set(passed) <= set(expected)
        return passed == expected

    await wait_until(is_finished, "the rule to be checked on every node")


async def test_a_pattern_on_every_name_passes_every_node(moorage):
    await comes_to_pass(moorage, labelled("names"), NAMES)


async def test_a_costly_rule_is_finished_over_several_attempts(moorage):
    await comes_to_pass(moorage, labelled("pairs", 8), NAMES[::10])


async def test_a_pod_with_many_labels_holds_only_itself(moorage):
    heavy = labelled("pairs", 3000, "lab")
    passed, reasons = await filtered(moorage, heavy)
    assert not passed
    assert NO_TIME in reasons
    assert all("PlacementRule pairs" in reason for reason in reasons)
    scores = await moorage.ask("/scheduler/priorities", {"Pod": heavy, "NodeNames": NAMES})
    assert not any(each["Score"] for each in scores)
    refusal = await moorage.ask("/predicate", {"task": task(heavy), "node": node_info("node-0990")})
    assert "PlacementRule pairs" in refusal["status"]

    few = NAMES[:11]
    assert (await filtered(moorage, labelled("cheap", namespace="lab"), few))[0] == ["node-0007"]
    assert (await filtered(moorage, labelled("pairs", namespace="shop"), few))[0] == few[::10]
    assert (await filtered(moorage, labelled("no-rule", namespace="lab")))[0] == NAMES
