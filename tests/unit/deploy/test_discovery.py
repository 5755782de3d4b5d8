"""The gateway's pool as a name's addresses change. The resolver is the only stand-in."""

import asyncio
import socket

import aiohttp

from moorage.service import discovery
from moorage_cli.ports import free_port
from moorage_cli.waiting import wait_until
from moorage_gateway.replicas import WorkerReplicas


async def test_replicas_come_and_go_and_outlast_a_dns_outage(monkeypatch):
    addresses, lookups, real = [], [], socket.getaddrinfo

    def getaddrinfo(host, *arguments):
        lookups.append(host)
        if not addresses:
            raise socket.gaierror("no such name")
        return [found for each in addresses for found in real(each, *arguments)]

    async def until(condition):
        async def holds():
            return condition(pool.problem())

        await wait_until(holds, "the pool to notice", interval=0.01)

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    monkeypatch.setattr(discovery, "LOOKUP_SECONDS", 0.01)
    async with aiohttp.ClientSession() as session:
        pool = WorkerReplicas("filter", [f"dns+http://filters.test:{free_port()}"], session, 1)
        watching = asyncio.create_task(pool.watch())
        await until(lambda problem: "cannot resolve filters.test" in problem)

        addresses[:] = "127.0.0.2", "127.0.0.3"
        await until(lambda problem: "127.0.0.2" in problem and "127.0.0.3" in problem)
        addresses[:] = "127.0.0.3", "127.0.0.4"
        await until(lambda problem: "127.0.0.2" not in problem and "127.0.0.4" in problem)

        addresses.clear()
        lookups.clear()
        await until(lambda _: len(lookups) > 3)
        assert "127.0.0.4" in pool.problem()
        watching.cancel()
