"""Records what happens during a fault that no later listing would show."""

import asyncio
import re
from contextlib import asynccontextmanager
from itertools import cycle

import aiohttp

from tests.chaos.estate import JOBS, NODES, ROLE
from tests.e2e.builders import pod
from tests.unit.topology.builders import fixed, pod_spec
from tests.volcano import job_info, pod_group

_WRITES = ("HSET", "HDEL", "HINCRBY", "XADD", "UNLINK", "SET", "DEL")
_END = "end-of-recording"


@asynccontextmanager
async def writes_under(server, token):
    """A list that gets every write of a script that was called with this lease token, as MONITOR shows it."""
    writes, term = [], re.search(r'"term":"(\w+)"', token)[1]

    async def record(monitor):
        is_its_script = False
        async for seen in monitor.listen():
            command = seen["command"]
            if _END in command:
                return
            if seen["client_type"] != "lua":
                is_its_script = term in command
            elif is_its_script and command.startswith(_WRITES):
                writes.append(command[:200])

    async with server.client() as redis, redis.monitor() as monitor, asyncio.TaskGroup() as tasks:
        tasks.create_task(record(monitor))
        yield writes
        await server.ask("ECHO", _END)


@asynccontextmanager
async def calling(rig):
    """A list that gets every failed call: the scheduler's, and those of a caller that never rests."""
    failures, logs = [], [rig.scheduler, *rig.replicas("gateway")]
    lengths = [len(each.log()) for each in logs]
    caller = asyncio.create_task(_call(rig.balancer.url, failures))
    try:
        yield failures
    finally:
        caller.cancel()
        await asyncio.wait([caller])
    assert caller.cancelled(), caller.exception()
    for process, start in zip(logs, lengths, strict=True):
        # The gateway covers for an absent scorer with an empty answer, and says so only in its log.
        failures += re.findall(r'.*(?:Post \\"http://|worker of Moorage answered).*', process.log()[start:])


async def _call(url, failures):
    asker = pod("asker", app="asker", **pod_spec(fixed(1)), nodeSelector={ROLE: "numa"})
    asker["metadata"] |= {"namespace": "default", "uid": "asker"}
    args = {"Pod": asker, "NodeNames": list(NODES)}
    calls = {
        "/scheduler/predicates?dryRun=true": args,
        "/scheduler/priorities": args,
        "/jobEnqueueable?dryRun=true": {"job": job_info(pod_group(JOBS[0], gpus=None))},
    }
    async with aiohttp.ClientSession(url, timeout=aiohttp.ClientTimeout(total=5)) as session:
        for route, body in cycle(calls.items()):
            try:
                async with session.post(route, json=body, raise_for_status=True) as response:
                    answer = await response.json()
                if isinstance(answer, dict) and answer.get("Error"):
                    failures.append(f"{route}: {answer}")
            except (aiohttp.ClientError, TimeoutError) as error:
                failures.append(f"{route}: {error!r}")
            await asyncio.sleep(0.02)
