"""Volcano, with the configuration that Moorage prints, passes no limit while the gateway is dead."""

import asyncio
import os
import signal
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import replace

import pytest

from moorage_cli.ports import LOOPBACK, free_port
from moorage_cli.sandbox.api_server import answers
from moorage_cli.stack.supervisor import Child, supervising
from moorage_cli.volcano_config import volcano_config
from moorage_cli.waiting import wait_until
from tests.e2e.builders import deployment, group, spread_policy
from tests.e2e.volcano.scheduler import for_volcano, volcano_command
from tests.volcano import pod_group

SECRET = "only-volcano-knows-this"


def gateway_with_volcano_port(sandbox, port, log):
    command = sandbox.moorage.children["gateway"].command
    arguments = [*command.arguments, f"--port={free_port()}", f"--volcano-port={port}"]
    environment = {**command.environment, "MOORAGE_VOLCANO_SECRET": SECRET}
    return Child(replace(command, arguments=arguments, environment=environment, log=log))


@asynccontextmanager
async def killing_on(verb, gateway, port):
    """A proxy that kills the gateway when the second call of this verb arrives. It yields its own port."""
    calls = []

    async def copy(reader, writer):
        with closing(writer), suppress(OSError):
            while chunk := await reader.read(1 << 16):
                if chunk.startswith(f"POST /{verb} ".encode()):
                    calls.append(verb)
                    if len(calls) == 2:
                        os.kill(gateway.pid, signal.SIGKILL)
                writer.write(chunk)
                await writer.drain()

    async def connect(from_client, to_client):
        with closing(to_client), suppress(OSError):
            from_server, to_server = await asyncio.open_connection(LOOPBACK, port)
            await asyncio.gather(copy(from_client, to_server), copy(from_server, to_client))

    with closing(await asyncio.start_server(connect, LOOPBACK, 0)) as server:
        yield server.sockets[0].getsockname()[1]


@pytest.mark.usefixtures("volcano_kinds")
@pytest.mark.parametrize(
    ("verb", "cpu"),
    [("predicate", "100m"), ("prioritize", "100m"), ("prioritize", None), ("onSessionClose", "100m")],
    ids=["predicate", "prioritize", "prioritize in backfill", "between cycles"],
)
async def test_volcano_recovers_from_a_gateway_that_dies(vc_scheduler, sandbox, site, tmp_path, verb, cpu):
    await site.add_nodes(a=2, b=2)
    await site.add_policy(spread_policy(group("a", max=2), group("b", max=2)))
    made = deployment(7)
    for_volcano(made["spec"]["template"], "web", {"cpu": cpu} if cpu else {})
    await site.create(pod_group("web", gpus=None), made)
    await site.expect(Pending=7)
    port = free_port()
    gateway = gateway_with_volcano_port(sandbox, port, tmp_path / "gateway.log")
    reasons = set()

    async def is_back():
        reasons.update(site.reasons())
        return gateway.exit_codes and await answers(f"http://{LOOPBACK}:{port}/readyz")

    async with supervising([gateway]), killing_on(verb, gateway, port) as proxy:
        await wait_until(lambda: answers(f"http://{LOOPBACK}:{port}/readyz"), "the gateway to be ready")
        config = volcano_config(f"http://volcano:{SECRET}@{LOOPBACK}:{proxy}")
        # A failed prioritize call can crash Volcano. Its Deployment restarts it, as this does.
        volcano = Child(volcano_command(vc_scheduler, sandbox.api_server, config, site.namespace))
        async with supervising([volcano]):
            await wait_until(is_back, "the gateway to die and come back")
            await site.expect(a=2, b=2, Pending=3)
            await site.patch(
                "SpreadPolicy", "web", {"spec": {"groups": [group("a", max=3), group("b", max=2)]}}
            )
            await site.expect(a=3, b=2, Pending=2)

    print(f"vc-scheduler exited with {volcano.exit_codes}; pods were told {reasons}")
    assert len(volcano.exit_codes) <= 1, "vc-scheduler must not crash again while the gateway is down"
    assert (site.history.peak["a"], site.history.peak["b"]) == (3, 2)
    events = await site.client.list("Event", site.namespace)
    assert SECRET not in repr((reasons, events))


async def test_with_every_filter_stopped_only_concerned_pods_wait(sandbox, site, start_volcano):
    await site.add_nodes(a=2)
    await site.add_policy(spread_policy(group("a", max=2)))
    for app in ("web", "other"):
        made = deployment(5, app=app)
        for_volcano(made["spec"]["template"], app, {"cpu": "100m"})
        await site.create(pod_group(app, gpus=None), made)
        await site.expect(app, Pending=5)
    filters = [child.pid for name, child in sandbox.moorage.children.items() if name.startswith("filter")]

    async def says_why():
        return any("Moorage's filter is unreachable" in reason for reason in site.reasons())

    try:
        for pid in filters:
            os.kill(pid, signal.SIGSTOP)
        await start_volcano()
        await site.expect("other", a=5)
        await wait_until(says_why, "the reason to reach the pods")
        await site.expect(Pending=5)
    finally:
        for pid in filters:
            os.kill(pid, signal.SIGCONT)
    await site.expect(a=2, Pending=3)
