"""`simulate` with policies that act at admission, are invalid, or would strand a workload."""

import asyncio
import json
import subprocess

from moorage_cli.sandbox.nodes import made_up_node
from tests.e2e.builders import GROUP, deployment, group, pod, replicated, spread_policy
from tests.e2e.commands import MOORAGE
from tests.e2e.gates.steps import cluster_policy, policy
from tests.load import rack_limit
from tests.world import owned


async def simulate(directory, dump, change, *flags):
    for name, items in {"dump.json": dump, "change.json": change}.items():
        (directory / name).write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    (directory / "config.yaml").write_text("spread: {overflowAfter: 1s}")
    command = "simulate --cluster dump.json --apply change.json --config config.yaml -o json"
    run = await asyncio.to_thread(
        subprocess.run, [MOORAGE, *command.split(), *flags], cwd=directory, capture_output=True, text=True
    )
    assert run.returncode == 1, run.stderr
    report = json.loads(run.stdout)
    return report, {each["name"]: each for each in report["workloads"]}


def running(app, **spec):
    """A StatefulSet's one pod is found by its name, so it needs no ReplicaSet."""
    return [
        replicated("StatefulSet", 1, app=app, pod_spec=spec),
        owned(pod(f"{app}-0", app=app, nodeName="a", **spec), f"StatefulSet/{app}"),
    ]


async def test_a_policy_fails_if_it_is_invalid_or_strands_a_workload_that_its_scheduler_asks_about(tmp_path):
    dump = [
        made_up_node("a", {GROUP: "a"}),
        *running("db"),
        *running("fine"),
        *running("unasked", schedulerName="stock"),
    ]
    change = [
        *(spread_policy(group("empty"), app=app) for app in ("db", "unasked")),
        spread_policy(group("a"), app="fine"),
        rack_limit(1, None, app="fine", name="audited", mode="Audit"),
        rack_limit(1, "pod.nmae", app="nobody"),
    ]

    report, workloads = await simulate(tmp_path, dump, change, "--stock-scheduler=stock")

    assert (report["ok"], report["pending"], report["unsettled"]) == (False, 0, "")
    assert [each["policy"] for each in report["invalid"]] == ["PlacementRule power"]
    assert [name for name, each in workloads.items() if each["stranded"]] == ["db"]
    assert "none of the spread policy's groups" in workloads["db"]["stranded"]["reason"]
    assert [each.partition(":")[0] for each in report["notes"]] == [
        "SpreadPolicy default/unasked is not enforced",
        "Enforcing PlacementRule audited would move 0 and strand 1 pods of StatefulSet default/fine",
        "Run without the extender",
    ]


async def test_pods_are_pinned_overflow_without_the_wait_and_say_why_they_stay_gated(tmp_path):
    change = [
        policy(group("a", 3), group("b", 7), app="web"),
        policy(group("a", max=1), app="capped"),
        cluster_policy(group("a"), group("empty"), enforceAt="Admission", whenFull="Overflow"),
        deployment(10, app="web"),
        deployment(2, app="spills"),
        *(pod(name, app="capped") for name in ("first", "second")),
    ]

    report, workloads = await simulate(tmp_path, [made_up_node(name, {GROUP: name}) for name in "ab"], change)

    assert (report["unsettled"], report["pending"]) == ("", 1)
    assert [each["actual"] for each in workloads["web"]["groups"]] == [3, 7]
    assert [each["node"] for each in workloads["spills"]["placed"]] == ["a", "a"]
    assert "at its max" in workloads["second"]["pending"][0]["reason"]
