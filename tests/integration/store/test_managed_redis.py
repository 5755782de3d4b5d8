"""A real Redis as providers run it: an address that moves in a failover, ACLs and eviction policies."""

import asyncio
import re
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import pytest

from moorage.cluster.kinds import NODES
from moorage.errors import UserError
from moorage.features.registry import KINDS
from moorage.framework.holds import HOLDS
from moorage.store.client import DeposedError, Outcome, Store, StoreError
from moorage.store.replica import Replica
from moorage_cli.ports import LOOPBACK, free_port
from moorage_cli.processes import serving
from moorage_cli.stack.plan import StackSettings
from moorage_cli.stack.run import run_stack
from moorage_cli.waiting import wait_until
from tests.chaos.rig.balancer import Balancer
from tests.chaos.rig.redis_group import Server
from tests.e2e.builders import manifest
from tests.e2e.commands import CHECKOUT, MOORAGE
from tests.integration.store.feed import Feed
from tests.running import write_cluster


def node(name):
    return manifest("v1", "Node", name)


class Managed:
    """A primary and its replica behind one address. Open connections stay where they are when it moves."""

    def __init__(self, directory):
        self.old, self.new = (Server(directory / name, password="secret") for name in ("old", "new"))
        self.address = Balancer()
        self.address.endpoints = {self.old.port}
        self.url = f"redis://default:secret@{LOOPBACK}:{self.address.port}"

    async def promote(self):
        await self.new.ask("REPLICAOF", "NO", "ONE")

    async def demote(self):
        await self.old.ask("REPLICAOF", LOOPBACK, self.new.port)

    async def move(self):
        self.address.endpoints = {self.new.port}


@pytest.fixture
async def managed(tmp_path):
    managed = Managed(tmp_path)
    async with AsyncExitStack() as cleanup:
        for server, flags in (
            (managed.old, ()),
            (managed.new, ("--replicaof", LOOPBACK, str(managed.old.port))),
        ):
            server.directory.mkdir()
            await cleanup.enter_async_context(serving(await server.configured(*flags), server.is_ready))

        async def follows():
            return (await managed.new.ask("INFO", "replication"))["master_link_status"] == "up"

        await wait_until(follows, "the replica to follow")
        await cleanup.enter_async_context(managed.address.serving())
        yield managed


@asynccontextmanager
async def following(url):
    async with Store(url) as store:
        replica = Replica(store, KINDS, max_age=3600)
        task = asyncio.create_task(replica.follow())
        try:
            yield replica
        finally:
            task.cancel()
            await asyncio.wait([task])


async def until_it_shows(replica, name):
    async def shows():
        return name in replica.cluster.all(NODES) and not replica.outage()

    await wait_until(shows, f"the replica to show {name}", timeout=20)


async def until_it_says(replica, cause):
    async def says():
        return cause in replica.outage()

    await wait_until(says, f"the replica to say {cause!r}", timeout=20)


FAILOVERS = {
    "the address moves first": ("promote", "move", "demote"),
    "the old primary is never told": ("promote", "move"),
    "the address moves before the promotion": ("move", "promote", "demote"),
}


@pytest.mark.parametrize("steps", FAILOVERS.values(), ids=FAILOVERS.keys())
async def test_a_writer_and_a_reader_move_to_the_new_primary(managed, steps):
    async with Store(managed.url) as store, following(managed.url) as reader:
        feed = await Feed(store).open(node("before"))
        await until_it_shows(reader, "before")
        for step in steps:
            await getattr(managed, step)()

        async def is_deposed():
            try:
                with suppress(StoreError):
                    await feed.publish()
            except DeposedError:
                return True

        await wait_until(is_deposed, "the writer to reach the new primary", timeout=20)
        await feed.open(node("after"))
        await until_it_shows(reader, "after")
        assert await managed.new.ask("HEXISTS", "moorage:v1:nodes", "after")


async def test_every_service_moves_when_the_address_lags_the_demotion(managed, tmp_path):
    settings = StackSettings(
        cluster=[write_cluster(tmp_path, [node("a")])], redis_url=managed.url, log_directory=tmp_path
    )
    async with run_stack(settings) as stack:
        await stack.wait_ready(120)
        await managed.promote()
        await managed.demote()

        async def all_name_the_cause():
            causes = await stack.unready()
            return all(
                "read-only replica" in causes.get(name, "") for name in stack.urls.keys() - {"gateway"}
            )

        await wait_until(all_name_the_cause, "each service to refuse the demoted primary")
        await managed.move()
        await stack.wait_ready(60)
        assert not any(child.exit_codes for child in stack.children.values())


UNSAFE = {
    r"denies INFO.*allow \+info$": (
        "ACL",
        "SETUSER",
        "default",
        "-@dangerous",
    ),
    "maxmemory-policy is allkeys-lru.*noeviction$": ("CONFIG", "SET", "maxmemory-policy", "allkeys-lru"),
}


@pytest.mark.parametrize(("cause", "command"), UNSAFE.items(), ids=["INFO is denied", "any key is evicted"])
async def test_an_unsafe_redis_is_refused_at_the_start(redis, redis_url, cause, command):
    await redis.execute_command(*command)
    with pytest.raises(UserError, match=cause):
        async with Store(redis_url):
            pass


async def test_up_refuses_an_unsafe_redis_in_one_line(redis, redis_url, tmp_path):
    await redis.config_set("maxmemory-policy", "allkeys-lfu")
    flags = f"--redis-url={redis_url}", f"--cluster={write_cluster(tmp_path, [])}"
    ports = f"--port={free_port()}", f"--console-port={free_port()}"
    up = await asyncio.create_subprocess_exec(MOORAGE, "up", *flags, *ports, stderr=asyncio.subprocess.PIPE)

    (line,) = (await up.communicate())[1].splitlines()

    assert up.returncode == 2
    assert b"maxmemory-policy is allkeys-lfu" in line


async def test_nothing_is_granted_once_redis_turns_unsafe_and_a_repair_starts_an_epoch(
    store, redis, redis_url
):
    feed = await Feed(store).open(node("a"))
    first = feed.epoch
    async with following(redis_url) as reader:
        await until_it_shows(reader, "a")
        await redis.config_set("maxmemory-policy", "allkeys-random")

        await until_it_says(reader, "allkeys-random")
        assert await store.grant(first, 0, 1, [(HOLDS, "uid", None)], compare=True) == (Outcome.LOST, [])
        with pytest.raises(StoreError, match="allkeys-random"):
            await feed.begin()

        await redis.config_set("maxmemory-policy", "noeviction")
        await feed.open(node("b"))
        await until_it_shows(reader, "b")
        assert feed.epoch != first


async def test_a_volatile_policy_evicts_only_the_lease_which_deposes_its_holder(redis, redis_url):
    """This is the default of most providers."""
    await redis.config_set("maxmemory-policy", "volatile-lru")
    async with Store(redis_url) as store:
        feed = await Feed(store).open(node("a"))
        before = set(await redis.keys())
        await redis.config_set("maxmemory", 1)
        await redis.config_set("maxmemory", 0)

        assert before - set(await redis.keys()) == {b"moorage:v1:leader:watcher"}
        with pytest.raises(DeposedError):
            await feed.publish()


async def test_the_documented_acl_is_enough(redis, redis_url):
    (rules,) = re.findall(r"`ACL SETUSER moorage (.*?)`", (CHECKOUT / "docs/deployment.md").read_text())
    await redis.execute_command("ACL", "SETUSER", "moorage", *rules.split())
    url = f"redis://moorage:PASSWORD@{redis_url.partition('@')[2]}"

    async with Store(url) as store, following(url) as reader:
        await Feed(store).open(node("a"))
        await until_it_shows(reader, "a")
        await store.add_decisions([b"{}"], 10)
        assert len(await store.decisions(10, "")) == 1
