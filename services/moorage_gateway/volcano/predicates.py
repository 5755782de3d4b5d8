"""Reads `predicate` bodies, decoding only what is new.

The same task comes once for every node, and a node's bytes change only when something is placed on
it. Telling that bytes are known takes a tenth of the time of decoding them.
"""

from collections import OrderedDict

import msgspec
from xxhash import xxh3_128_digest

from moorage.cluster.pod import Pod
from moorage_gateway.volcano.requests import Body, PlacementQuestion
from moorage_gateway.volcano.wire import AskingTask, ReducedNode, VolcanoNode

MAX_BYTES = 20 * 2**20
OPENING = b'{"task":'


class _Predicate(msgspec.Struct, gc=False):
    task: msgspec.Raw
    node: VolcanoNode


_decode = msgspec.json.Decoder(_Predicate).decode
_decode_task = msgspec.json.Decoder(AskingTask).decode


class _Reader:
    def __init__(self) -> None:
        self._head = b""
        """The last body up to the end of its task."""
        self._task: tuple[AskingTask, Pod] | None = None
        self._nodes: OrderedDict[bytes, ReducedNode] = OrderedDict()
        """The decoded nodes, by a digest of the rest of the body."""
        self._size = 0

    def read(self, body: Body) -> PlacementQuestion:
        has_known_task = self._task is not None and body[: len(self._head)] == self._head
        node = self._nodes.get(self._digest(body)) if has_known_task else None
        if node is None:
            request = _decode(body)
            head, node = OPENING + bytes(request.task), request.node.reduce()
            if head != self._head:
                task = _decode_task(head[len(OPENING) :])
                self._task, self._head = (task, task.reduce()), head
            if body[: len(head)] == head:  # As Go writes it, and so the rest is the node alone.
                self._keep(self._digest(body), node)
        assert self._task is not None
        task, pod = self._task
        return PlacementQuestion(pod, [node.seen_by(task.init_resreq)], task.task_role is not None)

    def _keep(self, digest: bytes, node: ReducedNode) -> None:
        if digest not in self._nodes:
            self._nodes[digest] = node
            self._size += _size(node)
        while self._size > MAX_BYTES:
            self._size -= _size(self._nodes.popitem(last=False)[1])

    def _digest(self, body: Body) -> bytes:
        return xxh3_128_digest(memoryview(body)[len(self._head) :])


def _size(node: ReducedNode) -> int:
    """Estimate the node's memory in bytes."""
    return 1000 + 170 * len(node.snapshot.tasks) + 3000 * len(node.snapshot.tentative)


_reader = _Reader()


def read_predicate(body: Body) -> PlacementQuestion:
    return _reader.read(body)
