"""A dump's NodeMetrics and PodMetrics, under `simulate` and `--cluster`."""

import asyncio
import json
import subprocess
from collections import Counter

from moorage_cli.sandbox.nodes import made_up_node
from tests.e2e.builders import deployment, pod
from tests.e2e.commands import MOORAGE
from tests.load import NOW, ONE_OF_TWO, load_policy, node_metrics, pod_metrics

LONG_AGO = NOW - 10**8
RUNNING = {"status": {"phase": "Running", "startTime": "2020-01-01T00:00:00Z"}}


async def moorage(directory, command):
    return await asyncio.to_thread(
        subprocess.run, [MOORAGE, *command.split()], cwd=directory, capture_output=True, text=True
    )


async def test_old_samples_show_the_dumps_pods_and_new_pods_count_by_their_estimates(tmp_path):
    files = {
        "dump.json": [
            *(made_up_node(name, {}, {"cpu": "16"}) for name in ("busy", "idle")),
            pod("old", app="other", nodeName="busy", **ONE_OF_TWO) | RUNNING,
            node_metrics("busy", cpu=8, at=LONG_AGO),
            node_metrics("idle", cpu=0, at=LONG_AGO),
            pod_metrics("old", cpu=2, at=LONG_AGO),
        ],
        "change.json": [load_policy(cpu=65), deployment(9, **ONE_OF_TWO)],
    }
    for name, items in files.items():
        (tmp_path / name).write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))

    run = await moorage(tmp_path, "simulate --cluster dump.json --apply change.json -o json")
    table = await moorage(tmp_path, "state load --cluster dump.json")

    assert run.returncode == 1, run.stderr
    (web,) = json.loads(run.stdout)["workloads"]
    assert Counter(each["node"] for each in web["placed"]) == {"busy": 1, "idle": 6}
    assert ["CPU ceiling" in each["reason"] for each in web["pending"]] == [True, True]
    assert table.stdout.splitlines()[1].split() == ["busy", "8/16", "0/128Gi", "current", "0"]
