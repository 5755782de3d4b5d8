"""Serves the benchmark's cluster over list and watch. Usage: python -m tests.bench.feeder PORT NODES

A real API server with 150,000 pods would take both cores from what is being measured.
"""

import asyncio
import itertools
import sys
from collections import defaultdict
from contextlib import suppress

import msgspec
import uvloop
from aiohttp import web

from tests.bench.cluster import PODS_PER_NODE, machines, objects, resident

TICK_SECONDS = 0.01
VERSION = str(10**12)
"""Of every list. It is beyond any event's, or the watcher would take etcd for restored and list again."""


class Feeder:
    def __init__(self, nodes):
        self.fleet = machines(nodes)
        self.objects = objects(self.fleet)
        self.pods = nodes * PODS_PER_NODE
        self.events = defaultdict(asyncio.Queue)
        self.churn, self.generations = None, itertools.count(1)

    async def collection(self, request):
        plural, query = request.path.rpartition("/")[2], request.query
        if "/namespaces/" in request.path:  # One object, which is asked for only when a hold is overdue.
            raise web.HTTPServiceUnavailable
        if "fieldSelector" in query:  # The controller's watch of unbound pods, of which there are none.
            plural = "unbound"
        if "watch" in query:
            return await self.watch(request, self.events[plural])
        start = int(query.get("continue", 0))
        total = self.pods if plural == "pods" else len(self.objects.get(plural, ()))
        numbers = range(start, min(total, start + int(query.get("limit", 1))))
        items = [
            resident(self.fleet, each) if plural == "pods" else self.objects[plural][each] for each in numbers
        ]
        metadata = {"resourceVersion": VERSION, "continue": str(numbers.stop) if numbers.stop < total else ""}
        return web.Response(body=msgspec.json.encode({"metadata": metadata, "items": items}))

    async def watch(self, request, events):
        response = web.StreamResponse()
        await response.prepare(request)
        with suppress(TimeoutError, ConnectionError):
            async with asyncio.timeout(int(request.query["timeoutSeconds"])):
                while True:
                    await response.write(await events.get())
        return response

    async def emit(self, request):
        self.events[request.match_info["plural"]].put_nowait(await request.read() + b"\n")
        return web.Response()

    async def set_churn(self, request):
        if self.churn:
            self.churn.cancel()
        rate = int(request.match_info["rate"])
        self.churn = rate and asyncio.create_task(self.change_pods(rate))
        return web.Response()

    async def change_pods(self, rate):
        """Each change replaces a pod by another of its size, so what fits stays the same."""
        loop = asyncio.get_running_loop()
        due = loop.time()
        while True:
            changed = (
                resident(self.fleet, 7919 * generation % self.pods, generation)
                for generation in itertools.islice(self.generations, round(rate * TICK_SECONDS))
            )
            self.events["pods"].put_nowait(
                b"".join(msgspec.json.encode({"type": "MODIFIED", "object": pod}) + b"\n" for pod in changed)
            )
            due += TICK_SECONDS
            await asyncio.sleep(due - loop.time())


async def accept(request):
    return web.json_response({})


if __name__ == "__main__":
    feeder, app = Feeder(int(sys.argv[2])), web.Application()
    app.add_routes([web.post("/emit/{plural}", feeder.emit), web.post("/churn/{rate}", feeder.set_churn)])
    app.add_routes([web.get("/{path:.*}", feeder.collection), web.route("*", "/{path:.*}", accept)])
    web.run_app(
        app,
        host="127.0.0.1",
        port=int(sys.argv[1]),
        access_log=None,
        handler_cancellation=True,  # Or a watch whose client has gone would take the next one's events.
        print=None,
        loop=uvloop.new_event_loop(),
    )
