"""The baseline: one process that reads each body and has no objection. Usage: python reader.py PORT"""

import sys

import uvloop
from aiohttp import web


async def read(request):
    await request.read()
    return web.Response(body=b'{"nodeScore":{}}' if request.path == "/prioritize" else b"{}")


if __name__ == "__main__":
    app = web.Application(client_max_size=1 << 30)
    app.router.add_route("*", "/{verb}", read)
    web.run_app(
        app,
        host="127.0.0.1",
        port=int(sys.argv[1]),
        access_log=None,
        print=None,
        loop=uvloop.new_event_loop(),
    )
