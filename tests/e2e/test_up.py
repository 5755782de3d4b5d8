"""`moorage up` serves a cluster, heals itself, and leaves nothing behind."""

import os
import shutil
import signal
import subprocess
from asyncio import to_thread
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import aiohttp
import pytest
from redis.asyncio import Redis
from redis.exceptions import AuthenticationError

from moorage_cli.binaries import find_program
from moorage_cli.ports import free_port
from moorage_cli.waiting import wait_until
from tests.e2e.commands import CHECKOUT, MOORAGE, launch, offered_nodes, wait_until_gone

SPOT = ["spot-1", "spot-2"]
ON_DEMAND = ["on-demand-1", "on-demand-2"]


@asynccontextmanager
async def up_on_example(directory, *flags, **variables):
    shutil.copy(CHECKOUT / "examples/cluster.yaml", directory)
    port = str(free_port())
    async with launch(
        directory, "up", "--cluster", "cluster.yaml", *flags, MOORAGE_PORT=port, **variables
    ) as up:
        gateway = await up.printed(r"Gateway +(\S+)\n")
        assert gateway == f"http://127.0.0.1:{port}"
        yield up, gateway


async def wait_for_offer(gateway, nodes):
    async def is_offered():
        return await offered_nodes(gateway) == nodes

    await wait_until(is_offered, f"an offer of {nodes}", timeout=45)


async def test_killed_services_and_redis_come_back(tmp_path):
    async with up_on_example(tmp_path) as (up, gateway):
        assert await offered_nodes(gateway) == SPOT

        for name in ("gateway", "filter", "redis-server"):
            victim = up.child(name)
            victim.kill()
            await wait_until_gone([victim])
            await wait_for_offer(gateway, SPOT)

        # Only a Redis that is back on its old port can carry this change to the filter.
        cluster = tmp_path / "cluster.yaml"
        cluster.write_text(cluster.read_text().replace("weight: 3", "weight: 0"))
        await wait_for_offer(gateway, ON_DEMAND)

        children = up.children()
        os.kill(up.process.pid, signal.SIGINT)
        assert await up.process.wait() == 0
        await wait_until_gone(children)
        assert "Traceback" not in up.output
        assert not list(tmp_path.glob("moorage-*")), "the private Redis left its directory"


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL], ids=lambda ending: ending.name)
async def test_no_child_outlives_the_command(tmp_path, ending):
    async with up_on_example(tmp_path, "--replicas", "2") as (up, _):
        children = up.children()
        assert sum("filter" in child.cmdline() for child in children) == 2

        os.kill(up.process.pid, ending)

        await wait_until_gone(children)


async def test_given_redis_is_used_and_its_password_is_never_shown(tmp_path, redis_url):
    password = urlsplit(redis_url).password

    async with (
        up_on_example(tmp_path, MOORAGE_REDIS_URL=redis_url) as (up, _),
        Redis.from_url(redis_url) as redis,
    ):
        assert await redis.keys("moorage:v1:*")
        assert up.child("redis-server") is None
        assert password not in up.output
        assert not any(password in " ".join(child.cmdline()) for child in up.children())


async def output_of(*command, **variables):
    return await to_thread(subprocess.check_output, command, env=os.environ | variables, text=True)


async def test_private_redis_is_closed_to_others_and_open_to_the_printed_url(tmp_path):
    async with up_on_example(tmp_path) as (up, _):
        url = await up.printed(r"Redis +(\S+)\n")
        async with Redis(host="127.0.0.1", port=urlsplit(url).port) as stranger:
            with pytest.raises(AuthenticationError):
                await stranger.keys()

        password = urlsplit(url).password
        assert not any(password in " ".join(child.cmdline()) for child in up.children())
        files = [each for each in tmp_path.glob("moorage-*/*") if password in each.read_text()]
        assert [each.stat().st_mode & 0o077 for each in files] == [0]
        redis_cli = (await find_program("redis-server", "8")).with_name("redis-cli")
        assert "spot-1" in await output_of(redis_cli, "-u", url, "hkeys", "moorage:v1:nodes")
        assert "spot-1" in await output_of(MOORAGE, "state", "nodes", MOORAGE_REDIS_URL=url)


async def test_console_asks_for_the_token_that_up_was_given(tmp_path):
    token = {"MOORAGE_CONSOLE_TOKEN": "s3cret"}
    async with up_on_example(tmp_path, **token) as (up, _):
        console = await up.printed(r"Console +(\S+)\n")

        async with aiohttp.request("GET", f"{console}/api/state/nodes") as response:
            assert response.status == 401
        assert "ready" in await output_of(MOORAGE, "state", "lag", MOORAGE_CONSOLE_URL=console, **token)
        assert "s3cret" not in up.output


async def test_cluster_without_any_crd_is_served(tmp_path, api_server):
    flags = "--kubeconfig", api_server.kubeconfig, "--port", str(free_port())
    async with launch(tmp_path, "up", *flags) as up:
        gateway = await up.printed(r"Gateway +(\S+)\n")

        assert up.child("controller")
        async with aiohttp.request("GET", f"{gateway}/readyz") as response:
            assert response.status == 200
