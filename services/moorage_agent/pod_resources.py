"""Calls the kubelet's pod-resources API."""

from collections.abc import Sequence
from pathlib import Path

import grpc
from google.protobuf.message import DecodeError

from moorage.backoff import Backoff
from moorage_agent.messages import Holdings, Listing, decode_allocatable, decode_listing
from moorage_agent.settings import ReadingError

SERVICE = "/v1.PodResourcesLister"
CALL_SECONDS = 10
RATE_LIMITED_TRIES = 6
"""All of the kubelet's clients share 100 calls a second."""

_OPTIONS = (
    ("grpc.max_receive_message_length", 16 * 2**20),
    # By default channels share connections, and with them a backoff that outlasts a kubelet's restart.
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.default_authority", "localhost"),
    ("grpc.enable_http_proxy", 0),
)


async def read_pod_resources(endpoints: Sequence[Path]) -> tuple[Holdings, Listing]:
    """What is allocatable, and what each pod has. Dials anew each time: a restart replaces the socket."""
    socket = _first_socket(endpoints)
    async with grpc.aio.insecure_channel(f"unix:{socket.absolute()}", _OPTIONS) as channel:
        listing, allocatable = await _call(channel, "List"), await _call(channel, "GetAllocatableResources")
    try:
        return decode_allocatable(allocatable), decode_listing(listing)
    except (DecodeError, UnicodeDecodeError):
        raise ReadingError(f"the replies from {socket} are not those of the pod-resources API") from None


def _first_socket(endpoints: Sequence[Path]) -> Path:
    for path in endpoints:
        try:
            if path.is_socket():
                return path
        except OSError as error:
            raise ReadingError(f"{path}: {error.strerror}; the agent has to run as root") from None
    raise ReadingError(f"the kubelet has no pod-resources socket at {', '.join(map(str, endpoints))}")


async def _call(channel: grpc.aio.Channel, method: str) -> bytes:
    call: grpc.aio.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(f"{SERVICE}/{method}")
    backoff, tries = Backoff(0.05, 1), 0
    while True:
        try:
            return await call(b"", timeout=CALL_SECONDS)
        except grpc.aio.AioRpcError as error:
            tries += 1
            if error.code() is not grpc.StatusCode.RESOURCE_EXHAUSTED or tries == RATE_LIMITED_TRIES:
                raise ReadingError(
                    f"the kubelet's {method} failed: {error.code().name}: {error.details()}"
                ) from None
        await backoff.sleep()
