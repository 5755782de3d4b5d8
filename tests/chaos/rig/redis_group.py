"""A Redis primary, its replica, and the Sentinel through which Moorage finds them."""

import secrets
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace

from redis.asyncio import Redis

from moorage_cli.ports import LOOPBACK
from moorage_cli.redis_server import PrivateRedis
from moorage_cli.waiting import wait_until
from tests.chaos.rig.process import Process

NAME = "moorage"
PATIENT_MILLISECONDS = 60_000
"""Until a fault shortens it. A busy machine must not cause failovers of its own."""


class Server(PrivateRedis):
    def client(self):
        return Redis(host=LOOPBACK, port=self.port, password=self.password, decode_responses=True, protocol=2)

    async def ask(self, *command):
        async with self.client() as client:
            return await client.execute_command(*command)

    async def configured(self, *flags):
        command = await self.command()
        replication = "--repl-diskless-sync-delay", "0", "--masterauth", self.password
        return replace(command, arguments=[*command.arguments, *replication, *flags])


class RedisGroup:
    def __init__(self, directory):
        password = secrets.token_hex()
        self.primary, self.replica = (
            Server(directory / f"redis-{each}", password=password) for each in (1, 2)
        )
        self.sentinel = Server(directory / "sentinel", password="")
        self.url = f"redis+sentinel://:{password}@{LOOPBACK}:{self.sentinel.port}/{NAME}"
        self.processes = {}

    @asynccontextmanager
    async def serving(self):
        async with AsyncExitStack() as self._cleanup:
            await self.start(self.primary)
            await self.start(self.replica)
            await self._wait_until_replica_follows()  # Or Sentinel would take ten seconds to find it.
            await self._start_sentinel()
            yield self

    async def start(self, server):
        """Empty, and in the role that it has now."""
        server.directory.mkdir(exist_ok=True)
        (server.directory / "dump.rdb").unlink(missing_ok=True)  # A replica keeps what it was sent.
        role = ["--replicaof", LOOPBACK, str(self.primary.port)] if server is self.replica else []
        await self._run(server, await server.configured(*role))

    async def set_patience(self, milliseconds):
        await self.sentinel.ask("SENTINEL", "SET", NAME, "down-after-milliseconds", milliseconds)

    async def wait_until_failover_is_possible(self):
        async def is_possible():
            async with self.sentinel.client() as client:
                (known,) = await client.sentinel_slaves(NAME)
                primary = await client.sentinel_master(NAME)
            return (known["flags"], known.get("master-link-status"), primary["flags"]) == (
                "slave",
                "ok",
                "master",
            )

        await self._wait_until_replica_follows()
        await wait_until(is_possible, "Sentinel to see a healthy replica")

    async def wait_for_failover(self):
        async def has_switched():
            async with self.sentinel.client() as client:
                return (await client.sentinel_master(NAME))["port"] == self.replica.port

        await wait_until(has_switched, "Sentinel to promote the replica")
        self.primary, self.replica = self.replica, self.primary

    async def _wait_until_replica_follows(self):
        async def follows():
            return (await self.replica.ask("INFO", "replication")).get("master_link_status") == "up"

        await wait_until(follows, "the Redis replica to follow")

    async def _start_sentinel(self):
        self.sentinel.directory.mkdir()
        settings = [
            f"monitor {NAME} {LOOPBACK} {self.primary.port} 1",
            f"auth-pass {NAME} {self.primary.password}",
            f"down-after-milliseconds {NAME} {PATIENT_MILLISECONDS}",
            f"failover-timeout {NAME} 3000",
        ]
        lines = [f"bind {LOOPBACK}", f"port {self.sentinel.port}", *(f"sentinel {each}" for each in settings)]
        file = self.sentinel.directory / "sentinel.conf"
        file.write_text("\n".join(lines))
        command = await self.sentinel.command()
        await self._run(self.sentinel, replace(command, arguments=[command.arguments[0], file, "--sentinel"]))

    async def _run(self, server, command):
        self.processes[server] = await self._cleanup.enter_async_context(Process(command, server.is_ready))
        await self.processes[server].wait_ready()
