"""Filter plus prioritize, in turn with an extender that does nothing; and memory. Every answer is checked."""

import argparse
import itertools
import json
import os
import statistics
import sys
import tempfile
import time
from contextlib import AsyncExitStack
from pathlib import Path

import msgspec
import psutil
import uvloop
from redis.asyncio import Redis

from moorage_cli.ports import free_port
from moorage_cli.processes import Command, serving
from moorage_cli.sandbox.api_server import answers
from moorage_cli.stack.plan import StackSettings
from moorage_cli.stack.run import run_stack
from moorage_cli.waiting import wait_until
from tests.bench.caller import caller
from tests.bench.cluster import PODS_PER_NODE, POLICIES, SPREAD_APPS, asking, expected, machines

CASES = {**{policy: (policy,) for policy in POLICIES}, "all five": POLICIES}
CHURN = 500

encode = msgspec.json.encode


class Bench:
    def __init__(self, fleet, moorage, baseline, feeder, redis):
        self.fleet, self.moorage, self.baseline, self.feeder, self.redis = (
            fleet,
            moorage,
            baseline,
            feeder,
            redis,
        )
        self.names = encode([each.name for each in fleet])
        self.numbers = itertools.count()

    async def schedule(self, call, pod, query):
        """As a scheduler does: the nodes that pass are then scored."""
        head = b'{"Pod":' + encode(pod) + b',"NodeNames":'
        answer, filtering = await call(f"scheduler/predicates{query}", head, self.names, b"}")
        offered = msgspec.json.decode(answer)["NodeNames"]
        answer, scoring = await call("scheduler/priorities", head, encode(offered), b"}")
        return offered, msgspec.json.decode(answer), filtering + scoring

    async def measure(self, policies, sizes, *, held):
        """Moorage's median and p99, each over the baseline's median; and that median."""
        ours, bare, fitting = (
            [],
            [],
            {size: expected(self.fleet, policies, size, held=held) for size in set(sizes)},
        )
        for size in sizes:
            pod = asking(f"pod-{next(self.numbers)}", policies, size)
            bare.append((await self.schedule(self.baseline, pod, ""))[2])
            offered, scores, taken = await self.schedule(self.moorage, pod, "" if held else "?dryRun=true")
            assert offered == fitting[size], f"{policies}: {len(offered)} nodes, not {len(fitting[size])}"
            assert {each["Host"] for each in scores} <= set(offered)
            assert all(0 <= each["Score"] <= 10 for each in scores)
            ours.append(taken)
            if held and policies:
                await self.end(pod)
        base = statistics.median(bare)
        return statistics.median(ours) / base, sorted(ours)[int(0.99 * len(ours))] / base, base

    async def end(self, pod):
        """End its hold, and leave the cluster as it was."""

        async def is_released():
            return not await self.redis.exists("moorage:v1:holds")

        await self.feeder(
            "emit", encode({"type": "ADDED", "object": pod | {"status": {"phase": "Succeeded"}}})
        )
        await wait_until(is_released, "the hold to end", interval=0.005)

    async def report(self, rounds):
        print("| Pod | Dry run | With a hold | Never seen | Under churn |\n|---|---|---|---|---|")
        fresh, bases = iter(range(1, SPREAD_APPS)), []
        for title, policies in CASES.items():
            await self.measure(policies, [0, 0], held=True)
            cells = [await self.measure(policies, [0] * rounds, held=held) for held in (False, True)]
            cells.append(await self.measure(policies, list(itertools.islice(fresh, 5)), held=True))
            await self.feeder(f"churn/{CHURN}")
            cells.append(await self.measure(policies, [0] * rounds, held=True))
            await self.feeder("churn/0")
            bases.append(cells[1][2])
            print(
                f"| {title} | " + " | ".join(f"{median:.1f} ({p99:.0f})" for median, p99, _ in cells) + " |",
                flush=True,
            )
        median, p99, _ = await self.measure((), [0] * rounds, held=True)
        print(f"| no policy | | {median:.1f} ({p99:.0f}) | | |")
        print(f"The baseline's median: {statistics.median(bases):.1f} ms")


async def main(nodes, rounds):
    fleet, feeder_port, baseline_port = machines(nodes), free_port(), free_port()
    feeder_url, baseline_url = (f"http://127.0.0.1:{port}" for port in (feeder_port, baseline_port))
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[2])}

    def program(module, *arguments):
        return Command(
            module, [sys.executable, "-m", f"tests.bench.{module}", *map(str, arguments)], environment
        )

    async def baseline_listens():
        try:
            async with caller(baseline_url):
                return True
        except OSError:
            return False

    async with AsyncExitStack() as cleanup:
        start = cleanup.enter_async_context
        directory = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        await start(serving(program("feeder", feeder_port, nodes), lambda: answers(f"{feeder_url}/api")))
        await start(serving(program("bare_extender", baseline_port), baseline_listens))
        (directory / "kubeconfig").write_text(json.dumps(kubeconfig(feeder_url)))
        started = time.monotonic()
        stack = await start(
            run_stack(StackSettings(kubeconfig=directory / "kubeconfig", log_directory=directory))
        )

        async def is_ready():
            return not await stack.unready()

        await wait_until(is_ready, "Moorage to be ready", timeout=600)
        print(f"{nodes} nodes, {nodes * PODS_PER_NODE} pods: ready after {time.monotonic() - started:.0f} s")
        callers = [await start(caller(url)) for url in (stack.gateway_url, baseline_url, feeder_url)]
        await Bench(fleet, *callers, await start(Redis.from_url(stack.redis_url))).report(rounds)
        print(
            "Resident MB:",
            ", ".join(f"{name} {megabytes(child.pid)}" for name, child in stack.children.items()),
        )


def megabytes(pid):
    process = psutil.Process(pid)
    return round(sum(each.memory_info().rss for each in (process, *process.children())) / 1e6)


def kubeconfig(url):
    return {
        "clusters": [{"name": "feeder", "cluster": {"server": url}}],
        "contexts": [{"name": "feeder", "context": {"cluster": "feeder"}}],
        "current-context": "feeder",
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--rounds", type=int, default=100)
    uvloop.run(main(**vars(parser.parse_args())))
