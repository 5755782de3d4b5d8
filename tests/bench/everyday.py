"""What users feel: bursts, a backlog, many policies and an idle cluster, under a real kube-scheduler.

Moorage does not run while a baseline is measured.
"""

import asyncio
import statistics
import time
from collections import Counter, defaultdict
from dataclasses import dataclass

import msgspec

from tests.bench.caller import caller
from tests.bench.live import COST, run_live_cluster
from tests.e2e.builders import five_three_two, group, pod, spread_policy

KINDS = ("unconcerned", "spread")


@dataclass(frozen=True)
class Sizes:
    nodes: int = 1000
    pods: int = 500
    rounds: int = 3
    backlog: int = 2000
    policies: int = 1000
    calls: int = 200
    quiet_seconds: float = 10
    """Also outlasts the scheduler's longest backoff."""


def row(title, ours, theirs, unit, profile=None):
    parts = ", ".join(f"{name} {value:.2f}" for name, value in (profile or Counter()).most_common())
    print(f"| {title} | {ours:.3g} | {theirs:.3g} | {unit} | {ours / theirs:.2f} | {parts} |", flush=True)


def scaled(counter, factor):
    return Counter({name: value * factor for name, value in counter.items()})


def check(burst, kind):
    """Spread is exact, whatever the speed."""
    shares = {name: count / burst.groups.total() for name, count in burst.groups.items()}
    assert kind != "spread" or shares == {"a": 0.5, "b": 0.3, "c": 0.2}, burst.groups
    return burst


def middle(bursts):
    """The median rate, and the CPU of the burst that took the median."""
    cpus = sorted((each.cpu for each in bursts), key=Counter.total)
    return statistics.median(each.rate for each in bursts), scaled(cpus[len(cpus) // 2], 1000)


async def bursts(cluster, sizes):
    found = defaultdict(list)
    await cluster.client.create(five_three_two(app="spread"))
    for _ in range(sizes.rounds):
        async with cluster.baseline() as bare:
            found["bare"].append(await cluster.burst(bare, "unconcerned", sizes.pods))
        async with cluster.moorage() as ours:
            for kind in KINDS:
                burst = await cluster.burst(ours, kind, sizes.pods, has_costs=kind == "spread")
                found[kind].append(check(burst, kind))
    bare_rate, bare_cpu = middle(found["bare"])
    for kind in KINDS:
        rate, cpu = middle(found[kind])
        row(f"Burst, {kind}", rate, bare_rate, "pods/s")
        row(f"Burst, {kind}: CPU", cpu.total(), bare_cpu.total(), "ms a pod", cpu)
    patches = statistics.median(each.patches for each in found["spread"])
    row("Burst, spread: patches of deletion costs", patches, sizes.pods, "patches, pods")


async def gates(cluster, sizes):
    found = defaultdict(list)
    await cluster.client.create(five_three_two(app="spread", enforceAt="Admission"))
    async with cluster.scheduler(""):
        for _ in range(sizes.rounds):
            found["alone"].append(await cluster.arrivals("unconcerned", sizes.pods))
            async with cluster.moorage(gates=True):
                await cluster.add_policies()
                for kind in KINDS:
                    found[kind].append(check(await cluster.arrivals(kind, sizes.pods), kind))
    for kind in KINDS:
        row(f"Through gates, {kind}", middle(found[kind])[0], middle(found["alone"])[0], "pods/s")


async def rate_limited(cluster, sizes):
    print("| Under the scheduler's default rate limit: | | | | | |")
    cluster.has_rate_limit = True
    await bursts(cluster, sizes)
    await cluster.client.delete_all("SpreadPolicy")
    await gates(cluster, sizes)
    cluster.has_rate_limit = False


async def large_workload(cluster, sizes):
    async with cluster.moorage() as ours:
        await cluster.add_policies(five_three_two(app="spread"))
        _warm_up, small, large = [
            middle([check(await cluster.burst(ours, "spread", count, has_costs=True), "spread")])[1]
            for count in (sizes.pods, sizes.pods, 10 * sizes.pods)
        ]
    row("Ten times the replicas: CPU", large.total(), small.total(), "ms a pod", large)


async def backlog(cluster, sizes):
    async def until_quiet(extender):
        """Until the extender takes no more than with nothing to do, or its CPU has stopped falling."""
        last = float("inf")
        while (share := (await extender.meter.share(1)).total()) > 0.3 or share < 0.8 * last:
            last = share

    async def fresh_wait(extender, number):
        await cluster.client.patch(
            "Node", cluster.nodes[0], {"metadata": {"labels": {"unrelated": f"n{number}"}}}
        )
        await asyncio.sleep(0.2)  # The scheduler has moved the backlog to its active queue by then.
        started = time.perf_counter()
        name = (await cluster.client.create(pod(f"fresh-{number}", app="fresh")))["metadata"]["name"]
        await cluster.until_all(1, bool, f"spec.nodeName!=,metadata.name={name}")
        return time.perf_counter() - started

    async def measure(extender, number):
        async with cluster.scheduler(extender.url):
            await cluster.until_all(
                sizes.backlog, lambda each: "conditions" in each["status"], "spec.nodeName="
            )
            await fresh_wait(extender, number)  # It comes after every pod's first attempt.
            await until_quiet(extender)
            quiet = await extender.meter.share(sizes.quiet_seconds)
            return scaled(quiet, 100), await fresh_wait(extender, number + 1)

    async with cluster.moorage() as ours:
        await cluster.add_policies(spread_policy(*(group(name, max=0) for name in "abc"), app="backlog"))
        await until_quiet(ours)
        empty = scaled(await ours.meter.share(sizes.quiet_seconds), 100)
        await cluster.create(await cluster.replica_set("backlog", sizes.backlog))
        quiet, wait = await measure(ours, 0)
    async with cluster.baseline() as bare:
        _, bare_wait = await measure(bare, 2)
    row("A fresh pod's wait behind a backlog", wait, bare_wait, "s")
    row("A quiet backlog: CPU", quiet.total(), empty.total(), "% of a core", quiet)


async def many_policies(cluster, sizes):
    async def call_time(ours, bare):
        """Filter plus prioritize for a spread pod, over the baseline's in the same rounds."""
        (asking,) = await cluster.replica_set("spread", 1)
        body = msgspec.json.encode(
            {"Pod": await cluster.client.create(asking), "NodeNames": cluster.nodes[:420]}
        )
        times = defaultdict(list)
        async with caller(ours.url) as call_ours, caller(bare.url) as call_bare:
            for _ in range(sizes.calls):
                for call in (call_ours, call_bare):
                    answer, filtering = await call("scheduler/predicates", body)
                    assert msgspec.json.decode(answer)["NodeNames"]
                    times[call].append(filtering + (await call("scheduler/priorities", body))[1])
        await cluster.client.delete("Pod", asking["metadata"]["name"])
        return statistics.median(times[call_ours]) / statistics.median(times[call_bare])

    async def idle_controller(ours, start, end):
        apps = [f"app-{number}" for number in range(start, end)]
        pods = [
            each
            for number, app in enumerate(apps)
            for each in await cluster.replica_set(app, 1, nodeName=cluster.nodes[3 * number % sizes.nodes])
        ]
        await cluster.create(pods)
        await cluster.add_policies(*(five_three_two(app=app) for app in apps))
        await cluster.until_all(end, lambda each: COST in each["metadata"].get("annotations", ()))
        await asyncio.sleep(4 * sizes.quiet_seconds)  # Passes thin out gradually after the last change.
        return 100 * (await ours.meter.share(6 * sizes.quiet_seconds))["controller"]

    async with cluster.moorage() as ours, cluster.baseline() as bare:
        await cluster.add_policies(five_three_two(app="spread"))
        beside_one = await call_time(ours, bare)
        few = await idle_controller(ours, 0, sizes.policies // 10)
        many = await idle_controller(ours, sizes.policies // 10, sizes.policies)
        beside_many = await call_time(ours, bare)
    row("A call beside many policies", beside_many, beside_one, "times the baseline")
    row("An idle controller with ten times the policies", many, few, "% of a core")


async def idle(cluster, sizes):
    own = await cluster.requests_per_second(sizes.quiet_seconds)
    async with cluster.moorage() as ours:
        await cluster.add_policies(five_three_two(app="spread"))
        await cluster.create(await cluster.replica_set("spread", 10, nodeName=cluster.nodes[0]))
        await asyncio.sleep(sizes.quiet_seconds)
        requests, cpu = await asyncio.gather(
            cluster.requests_per_second(6 * sizes.quiet_seconds), ours.meter.share(6 * sizes.quiet_seconds)
        )
    row("API requests of an idle cluster", requests - own, 1, "a second", scaled(cpu, 100))


ROWS = {
    each.__name__: each
    for each in (bursts, gates, rate_limited, backlog, many_policies, large_workload, idle)
}


async def report(directory, sizes, only=ROWS):
    print(
        f"{sizes}\n\n| Work | Moorage | Against | Unit | Ratio | CPU by process |\n|---|---|---|---|---|---|"
    )
    async with run_live_cluster(directory, sizes.nodes) as cluster:
        for name in only:
            await ROWS[name](cluster, sizes)
            await cluster.delete_pods()
            for kind in ("SpreadPolicy", "ReplicaSet"):
                await cluster.client.delete_all(kind)
    print()
