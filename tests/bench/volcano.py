"""Volcano's `predicate` and `prioritize` against a process that only reads the same bodies.

Bodies are built from one that a real vc-scheduler sent. Every answer that is timed is checked.
"""

import argparse
import asyncio
import json
import statistics
import tempfile
import time
import zlib
from pathlib import Path

import uvloop

from tests.bench.caller import caller
from tests.bench.rig import run_program
from tests.e2e.builders import five_three_two
from tests.running import FIXTURES, run_on_files
from tests.world import deployment, node, pod_manifest

CALLERS = 16
NODES_PER_TASK = 100
"""The fewest that Volcano tries before it samples, and so the most holds per call."""
TIMEOUT_MS = 100
CAPTURED = json.loads((FIXTURES / "volcano-1.7" / "predicate.json").read_text())


def encode(value):
    return json.dumps(value, separators=(",", ":")).encode()


def node_name(number):
    return f"{'abcx'[number % 4]}{number}"


def task(name, app, status=1):
    made = CAPTURED["task"]
    meta = made["Pod"]["metadata"] | pod_manifest(name, app=app)["metadata"] | {"namespace": "default"}
    return made | {"UID": name, "Name": name, "Status": status, "Pod": made["Pod"] | {"metadata": meta}}


def node_body(number, tasks):
    running = {
        f"default/on-{number}-{each}": task(f"on-{number}-{each}", "other", 32) for each in range(tasks)
    }
    return encode(CAPTURED["node"] | {"Name": node_name(number), "Tasks": running})


async def predicates(url, nodes, tasks, rejects):
    """Calls a second, and each call's milliseconds. Callers share each task's nodes, as Volcano's do."""
    nodes, calls = list(nodes), []
    for turn, each in enumerate(tasks):
        calls += [(each, number, body) for number, body in enumerate(nodes)]
        # Each task lands somewhere, which changes that node's bytes.
        nodes[turn] = nodes[turn].replace(b'"UID":"on-', b'"UID":"%d' % zlib.crc32(each), 1)
    work = iter(calls)
    times = []

    async def run():
        async with caller(url) as call:
            for each, number, body in work:
                answer, taken = await call("predicate", b'{"task":', each, b',"node":', body, b"}")
                assert (answer != b"{}") == (rejects and node_name(number)[0] == "x"), answer
                times.append(taken)

    started = time.perf_counter()
    await asyncio.gather(*(run() for _ in range(CALLERS)))
    return len(times) / (time.perf_counter() - started), times


async def measure_predicate(moorage, baseline, rounds, task_count):
    nodes = [node_body(number, 30) for number in range(NODES_PER_TASK)]
    print(f"predicate: {CALLERS} callers, 30 tasks a node, {len(nodes[0]) // 1000} kB, {rounds} rounds")
    for title, app in (("a spread pod", "web"), ("a pod that no policy concerns", "other")):
        rates, bare_rates, times = [], [], []
        for turn in range(rounds + 1):
            tasks = [encode(task(f"{app}-{turn}-{number}", app)) for number in range(task_count)]
            bare, _ = await predicates(baseline, nodes, tasks, rejects=False)
            rate, taken = await predicates(moorage.stack.gateway_url, nodes, tasks, rejects=app == "web")
            await moorage.forget_grants()
            if turn:  # The first warms up.
                rates, bare_rates, times = [*rates, rate], [*bare_rates, bare], times + taken
        ratio = statistics.median(ours / bare for ours, bare in zip(rates, bare_rates, strict=True))
        p99 = statistics.quantiles(times, n=100)[98]
        rate, bare = statistics.median(rates), statistics.median(bare_rates)
        print(f"  {title}: {rate:.0f} calls/s against {bare:.0f}, ratio {ratio:.2f}, p99 {p99:.1f} ms")


async def measure_prioritize(moorage, sizes):
    print("prioritize: a spread pod; the median and the slowest of 9 calls")
    for tasks in (10, 30):
        largest = 0
        for size in sizes:
            nodes = b",".join(node_body(number, tasks) for number in range(size))
            async with caller(moorage.stack.gateway_url) as call:
                body = (b'{"task":', encode(task("scored", "web")), b',"nodes":[', nodes, b"]}")
                results = [await call("prioritize", *body) for _ in range(10)][1:]
            assert all(
                {name[0] for name in json.loads(answer)["nodeScore"]} == {"a"} for answer, _ in results
            )
            times = [taken for _, taken in results]
            taken = f"{statistics.median(times):.0f} ms, {max(times):.0f} ms"
            print(f"  {size} nodes of {tasks} tasks, {len(nodes) / 1e6:.0f} MB: {taken}")
            if max(times) >= TIMEOUT_MS:
                break
            largest = size
        print(f"  most nodes of {tasks} tasks under {TIMEOUT_MS} ms: {largest}")


async def main(quick):
    sizes = [8] if quick else [50, 100, 150, 200, 300, 400, 500, 600, 800, 1000, 1500]
    cluster = [
        *(node(node_name(number)) for number in range(max(NODES_PER_TASK, *sizes))),
        *deployment(10_000),
        five_three_two(),
    ]
    with tempfile.TemporaryDirectory() as directory:
        async with (
            run_program("reader") as baseline,
            run_on_files(Path(directory), *cluster, log_level="info") as moorage,
        ):
            await measure_predicate(moorage, baseline, *((1, 1) if quick else (7, 30)))
            await measure_prioritize(moorage, sizes)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a tiny size, to see that it runs")
    uvloop.run(main(parser.parse_args().quick))
