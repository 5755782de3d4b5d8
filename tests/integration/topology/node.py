"""A node for the agent to read: a sysfs tree, and a gRPC socket that serves a kubelet's replies."""

import json
import os
import tempfile
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

# Tests start servers while this socket is open, and gRPC's fork handlers can hang those children.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")

import grpc

FIXTURES = Path(__file__).parents[2] / "fixtures/kubelet"
GPU = "example.com/gpu"
GI = 2**30


def captured(case):
    return {
        "List": (FIXTURES / f"{case}.list.pb").read_bytes(),
        "GetAllocatableResources": (FIXTURES / f"{case}.allocatable.pb").read_bytes(),
    }


def write_sysfs(root, nodes, *, memory=16 * GI, huge_pages=0):
    """`nodes` gives each NUMA node's socket and CPU list."""
    files = {"node/online": ",".join(map(str, nodes))}
    for node, (socket, cpus) in nodes.items():
        distances = (10 if other == node else 12 if nodes[other][0] == socket else 32 for other in nodes)
        files |= {
            f"node/node{node}/cpulist": cpus,
            f"node/node{node}/distance": " ".join(map(str, distances)),
            f"node/node{node}/meminfo": f"Node {node} MemTotal:   {memory // 1024} kB",
            f"node/node{node}/hugepages/hugepages-2048kB/nr_hugepages": 0,
            f"node/node{node}/hugepages/hugepages-1048576kB/nr_hugepages": huge_pages,
        }
        if cpus:
            first = cpus.replace("-", ",").partition(",")[0]
            files[f"cpu/cpu{first}/topology/physical_package_id"] = socket
    for name, content in files.items():
        path = root / "devices/system" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{content}\n")
    return root


def write_captured_sysfs(root):
    return write_sysfs(root, {0: (0, "0-1")}, memory=25273536512)


def _varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)


def field(number, *values):
    """Protobuf's wire format, written out so that the agent's schema is not checked against itself."""
    encoded = b""
    for value in values:
        if isinstance(value, int):
            encoded += _varint(number << 3) + _varint(value)
        else:
            data = value.encode() if isinstance(value, str) else value
            encoded += _varint(number << 3 | 2) + _varint(len(data)) + data
    return encoded


def _holdings(first, *, cpus=(), memory=(), devices=()):
    """Memory is (resource, bytes, nodes), and a device (ID, nodes)."""

    def topology(nodes):
        return field(3, field(1, *(field(1, node) for node in nodes))) if nodes else b""

    return (
        field(first, *(field(1, GPU) + field(2, device) + topology(nodes) for device, nodes in devices))
        + field(first + 1, *cpus)
        + field(
            first + 2, *(field(1, name) + field(2, size) + topology(nodes) for name, size, nodes in memory)
        )
    )


def replies(allocatable, pods=None, namespace="default"):
    """`pods` gives each pod's containers, by name."""
    listed = (
        field(1, name) + field(2, namespace) + field(3, *(_holdings(2, **each) for each in containers))
        for name, containers in (pods or {}).items()
    )
    return {"List": field(1, *listed), "GetAllocatableResources": _holdings(1, **allocatable)}


@contextmanager
def short_directory():
    """A socket's path has at most 107 bytes."""
    with tempfile.TemporaryDirectory(prefix="kubelet-") as directory:
        yield Path(directory)


class Kubelet:
    def __init__(self, root, answers):
        self.root = root
        self.socket = root / "kubelet.sock"
        self.replies = answers
        self.refusals = 0
        """So many calls hit the rate limit."""
        self.listings = 0

    @asynccontextmanager
    async def serving(self):
        def handler(method):
            async def answer(_request, context):
                if self.refusals:
                    self.refusals -= 1
                    await context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, "rejected by rate limit")
                self.listings += method == "List"
                return self.replies[method]

            return grpc.unary_unary_rpc_method_handler(answer)

        methods = {method: handler(method) for method in self.replies}
        server = grpc.aio.server(
            handlers=[grpc.method_handlers_generic_handler("v1.PodResourcesLister", methods)]
        )
        server.add_insecure_port(f"unix:{self.socket}")
        await server.start()
        try:
            yield self
        finally:
            await server.stop(0)

    def checkpoint(self, name="cpu_manager_state", policy="static"):
        """By a rename, as the kubelet does."""
        staged = self.root / ".staged"
        staged.write_text(json.dumps({"policyName": policy}))
        staged.replace(self.root / name)
