"""`simulate` with policies that act at admission."""

import asyncio
import json
import subprocess

from moorage_cli.sandbox.nodes import made_up_node
from tests.e2e.builders import GROUP, deployment, group, pod
from tests.e2e.commands import MOORAGE
from tests.e2e.gates.steps import cluster_policy, policy


async def test_pods_are_pinned_overflow_without_the_wait_and_say_why_they_stay_gated(tmp_path):
    files = {
        "dump.json": [made_up_node(name, {GROUP: name}) for name in "ab"],
        "change.json": [
            policy(group("a", 3), group("b", 7), app="web"),
            policy(group("a", max=1), app="capped"),
            cluster_policy(group("a"), group("empty"), enforceAt="Admission", whenFull="Overflow"),
            deployment(10, app="web"),
            deployment(2, app="spills"),
            *(pod(name, app="capped") for name in ("first", "second")),
        ],
    }
    for name, items in files.items():
        (tmp_path / name).write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    (tmp_path / "config.yaml").write_text("spread: {overflowAfter: 1s}")
    command = "simulate --cluster dump.json --apply change.json --config config.yaml -o json"

    run = await asyncio.to_thread(
        subprocess.run, [MOORAGE, *command.split()], cwd=tmp_path, capture_output=True, text=True
    )

    assert run.returncode == 1, run.stderr
    report = json.loads(run.stdout)
    workloads = {each["name"]: each for each in report["workloads"]}
    assert (report["unsettled"], report["pending"]) == ("", 1)
    assert [each["actual"] for each in workloads["web"]["groups"]] == [3, 7]
    assert [each["node"] for each in workloads["spills"]["placed"]] == ["a", "a"]
    assert "at its max" in workloads["second"]["pending"][0]["reason"]
