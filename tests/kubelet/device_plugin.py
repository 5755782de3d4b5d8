"""A device plugin whose devices are all on NUMA node 0, and can turn unhealthy."""

import asyncio
from contextlib import asynccontextmanager

from tests.integration.topology.node import GPU, field, grpc
from tests.kubelet.node import ROOT

DIRECTORY = ROOT / "device-plugins"
ENDPOINT = "example-gpu.sock"


class DevicePlugin:
    def __init__(self, *names):
        self._health = dict.fromkeys(names, "Healthy")
        self._changed = asyncio.Event()

    def make_unhealthy(self, name):
        self._health[name] = "Unhealthy"
        self._changed.set()

    async def _list_and_watch(self, _request, _context):
        while True:
            self._changed.clear()
            on_node_0 = field(3, field(1, b""))
            yield field(
                1, *(field(1, name) + field(2, health) + on_node_0 for name, health in self._health.items())
            )
            await self._changed.wait()

    @asynccontextmanager
    async def registered(self):
        async def no_options(_request, _context):
            return b""

        async def allocate(_request, _context):
            return field(1, b"")

        methods = {
            "GetDevicePluginOptions": grpc.unary_unary_rpc_method_handler(no_options),
            "Allocate": grpc.unary_unary_rpc_method_handler(allocate),
            "ListAndWatch": grpc.unary_stream_rpc_method_handler(self._list_and_watch),
        }
        server = grpc.aio.server(
            handlers=[grpc.method_handlers_generic_handler("v1beta1.DevicePlugin", methods)]
        )
        options = [("grpc.default_authority", "localhost")]
        async with grpc.aio.insecure_channel(f"unix:{DIRECTORY / 'kubelet.sock'}", options) as channel:
            # A starting kubelet removes every socket in the directory before it listens.
            await asyncio.wait_for(channel.channel_ready(), 60)
            server.add_insecure_port(f"unix:{DIRECTORY / ENDPOINT}")
            await server.start()
            try:
                request = field(1, "v1beta1") + field(2, ENDPOINT) + field(3, GPU)
                await channel.unary_unary("/v1beta1.Registration/Register")(request, timeout=60)
                yield self
            finally:
                await server.stop(0)
