"""The hottest node's peak load on a seeded trace, with and without a LoadPolicy, under a real scheduler.

Every pod requests the same, so requests say nothing of use. The trace runs fifteen times as fast as
life: a second stands for one interval of metrics-server, and samples lag by two.
"""

import asyncio
import json
import random
import statistics
from collections import Counter
from contextlib import AsyncExitStack, aclosing
from dataclasses import dataclass

from moorage_cli.sandbox.api_server import run_api_server
from moorage_cli.sandbox.client import connect
from moorage_cli.sandbox.control_loops import run_scheduler
from moorage_cli.sandbox.kubelets import run_kubelets
from moorage_cli.sandbox.nodes import made_up_node
from moorage_cli.sandbox.policies import wait_until_observed
from moorage_cli.sandbox.run import install_crds
from moorage_cli.sandbox.usage import run_made_up_usage
from moorage_cli.scheduler_config import SchedulerSettings
from moorage_cli.stack.plan import StackSettings
from moorage_cli.stack.run import run_stack
from tests.e2e.builders import pod
from tests.load import load_policy, sized

CPUS = 16
POD = sized({"cpu": "500m"}, {"cpu": "2"})
USES = {"idle": (0.1, 5), "steady": (0.7, 3), "hot": (1.9, 2)}
"""Each app's use in CPUs, and its weight among the pods."""
VARIANTS = {"No policy": None, "A score alone": {}, "A ceiling of 65%": {"cpu": 65}}
AT_ONCE = {"gracePeriodSeconds": 0}


@dataclass(frozen=True)
class Trace:
    other_use: dict[str, float]
    """What each node uses beside the trace's pods."""
    steps: list[tuple[dict[str, str], list[str]]]
    """For each second, the app of each new pod, and the pods that end."""


def seeded_trace(seed, nodes, seconds):
    """A trickle of pods, and every eighth second a burst of two for each node. Each lives 8 to 24 s."""
    dice, steps = random.Random(seed), [({}, []) for _ in range(seconds + 24)]
    other_use = {f"node-{number:02}": round(dice.uniform(0, 0.45) * CPUS, 1) for number in range(nodes)}
    for second in range(seconds):
        for number in range(2 * nodes if second % 8 == 0 else nodes // 8):
            name = f"pod-{second}-{number}"
            (steps[second][0][name],) = dice.choices(list(USES), [weight for _, weight in USES.values()])
            steps[second + dice.randint(8, 24)][1].append(name)
    return Trace(other_use, steps[:seconds])


async def play(client, trace):
    """The highest true load of any node at any time, in percent, and the share of pods that ever waited."""
    loads, bound, waited, peak = Counter(trace.other_use), set(), set(), 0

    async def follow():
        nonlocal peak
        async with aclosing(client.watch("Pod", "default")) as events:
            async for event, each in events:
                name, node = each["metadata"]["name"], each["spec"].get("nodeName")
                use = USES[each["metadata"]["labels"]["app"]][0]
                if node and name not in bound:
                    bound.add(name)
                    loads[node] += use
                    peak = max(peak, loads[node])
                if node and event == "DELETED":
                    loads[node] -= use
                if any(
                    condition.get("reason") == "Unschedulable"
                    for condition in each["status"].get("conditions", ())
                ):
                    waited.add(name)

    following = asyncio.create_task(follow())
    for new, ended in trace.steps:
        await asyncio.gather(
            client.create_all(pod(name, app=app, **POD) for name, app in new.items()),
            *(
                client.request("DELETE", f"/api/v1/namespaces/default/pods/{name}", json=AT_ONCE)
                for name in ended
            ),
            asyncio.sleep(1),
        )
    assert not following.done(), following.result()
    assert bound, "no pod was placed"
    following.cancel()
    await client.request("DELETE", "/api/v1/namespaces/default/pods", json=AT_ONCE)
    return 100 * peak / CPUS, 100 * len(waited) / sum(len(new) for new, _ in trace.steps)


async def report(directory, nodes=24, seconds=32, seeds=3):
    config = directory / "moorage.json"
    config.write_text(json.dumps({"load": {"interval": "1s"}}))
    results = {name: [] for name in VARIANTS}
    async with AsyncExitStack() as cleanup:
        start = cleanup.enter_async_context
        server = await start(run_api_server(directory))
        client = await start(connect(server))
        await install_crds(client)
        stack = await start(
            run_stack(StackSettings(server.kubeconfig, config=config, log_directory=directory))
        )
        usage = await start(run_made_up_usage(server, client))
        usage.lag, usage.of_apps = 2, {app: {"cpu": use} for app, (use, _) in USES.items()}
        traces = [seeded_trace(seed, nodes, seconds) for seed in range(seeds)]
        await client.create_all(made_up_node(name, {}, {"cpu": str(CPUS)}) for name in traces[0].other_use)
        await start(run_kubelets(server))
        await start(run_scheduler(server, stack.gateway_url, SchedulerSettings()))
        await stack.wait_ready(120)
        for trace in traces:
            usage.of_nodes = {name: {"cpu": use} for name, use in trace.other_use.items()}
            for name, ceilings in VARIANTS.items():
                if ceilings is not None:
                    policy = load_policy(**ceilings)
                    policy["spec"]["podSelector"] = {}
                    await wait_until_observed(client, await client.create(policy))
                results[name].append(await play(client, trace))
                await client.delete_all("LoadPolicy")
    _print(results, nodes, seeds)


def _print(results, nodes, seeds):
    print(f"The hottest of {nodes} nodes, as the median of {seeds} traces:\n")
    print("| Placed with | Peak load | Range | Over no policy | Pods that waited |\n|---|---|---|---|---|")
    baseline = statistics.median(peak for peak, _ in results["No policy"])
    for name, runs in results.items():
        peaks, waited = zip(*runs, strict=True)
        peak, spread = statistics.median(peaks), f"{min(peaks):.0f} to {max(peaks):.0f}%"
        print(
            f"| {name} | {peak:.0f}% | {spread} | {peak / baseline:.2f} | {statistics.median(waited):.0f}% |"
        )
    print()
