"""kube-scheduler's requests and answers. Envelope keys are accepted in any case."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import msgspec

from moorage.cluster.pod import Pod
from moorage.cluster.reading.meta import Identified
from moorage.cluster.reading.pod import reduce_pod
from moorage.protocol import NULL, FilterAnswer, as_raw, decode_names
from moorage.service.intake import LARGE_BODY
from moorage_gateway.reading import check_candidates, fields, reading

_decode_list = msgspec.json.Decoder(list[msgspec.Raw]).decode
_decode_map = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_decode_identity = msgspec.json.Decoder(Identified).decode


class HostPriority(msgspec.Struct, gc=False, rename="pascal"):
    host: str
    score: int


class Victims(msgspec.Struct, gc=False):
    pods: list[dict[str, str]] = msgspec.field(name="Pods")
    violations: int = msgspec.field(name="NumPDBViolations")


@dataclass(frozen=True)
class Args:
    pod: Pod
    names: msgspec.Raw
    whole_nodes: Mapping[str, msgspec.Raw] | None
    """The Node objects, which a scheduler sends if it is not `nodeCacheCapable`."""

    def count(self) -> int:
        """The number of candidates. Counting quotes is far cheaper than decoding, and no name has one."""
        count = bytes(self.names).count(b'"') // 2
        with reading("NodeNames"):
            check_candidates(count)
        return count

    def checked_names(self) -> list[str]:
        with reading("NodeNames"):
            names = decode_names(self.names)
            check_candidates(len(names))
        return names


def read_args(body: bytes | memoryview) -> Args:
    pod, envelope = _read_envelope(body)
    whole_nodes = None
    if "nodes" in envelope:
        with reading("Nodes"):
            items = _decode_list(fields(envelope["nodes"]).get("items", b"[]"))
            check_candidates(len(items))
            whole_nodes = {_decode_identity(item).metadata.name: item for item in items}
            if "" in whole_nodes:
                raise ValueError("a node has no metadata.name")
    if whole_nodes or (whole_nodes is not None and "nodenames" not in envelope):
        return Args(pod, as_raw(list(whole_nodes)), whole_nodes)
    with reading("NodeNames"):
        if "nodenames" not in envelope:
            raise ValueError("the request has neither NodeNames nor Nodes")
    args = Args(pod, envelope["nodenames"], None)
    if len(body) >= LARGE_BODY:
        args.checked_names()  # Such a body is first read under a cap on memory, which must cover this too.
    return args


def offered(args: Args, answer: FilterAnswer) -> msgspec.Raw:
    return args.names if answer.nodes == NULL else answer.nodes


def filter_result(args: Args, answer: FilterAnswer) -> dict[str, object]:
    names = offered(args, answer)
    nodes = None
    if args.whole_nodes is not None:
        # These replace the scheduler's own objects, so they go back exactly as they came.
        nodes = {"items": [args.whole_nodes[name] for name in decode_names(names)]}
    # All are unresolvable: preemption ignores a node that only an extender rejected.
    return {
        "Nodes": nodes,
        "NodeNames": names,
        "FailedNodes": {},
        "FailedAndUnresolvableNodes": _reasons(answer.rejected),
        "Error": "",
    }


def _reasons(rejected: Mapping[str, msgspec.Raw]) -> msgspec.Raw:
    members = (_each(names, b"", b":" + msgspec.json.encode(reason)) for reason, names in rejected.items())
    return msgspec.Raw(b"{%s}" % b",".join(members))


def priorities(ranks: Mapping[int, msgspec.Raw]) -> msgspec.Raw:
    entries = (_each(names, b'{"Host":', b',"Score":%d}' % score) for score, names in ranks.items())
    return msgspec.Raw(b"[%s]" % b",".join(entries))


def _each(raw: msgspec.Raw, before: bytes, after: bytes) -> bytes:
    """Wraps each name in a worker's list. Editing the bytes is ten times as fast as building objects."""
    names, between = bytes(raw)[1:-1], b"%s,%s" % (after, before)
    if b"\\" in names or names.startswith(b'","'):  # Part of a name could pass for a separator.
        return before + between.join(_decode_list(raw)) + after
    return before + names.replace(b'","', b'"%s"' % between) + after


def priorities_in_order(names: Sequence[str], ranks: Mapping[int, msgspec.Raw]) -> list[HostPriority]:
    """Zeros included."""
    scores = {name: score for score, raw in ranks.items() for name in decode_names(raw)}
    return [HostPriority(name, scores.get(name, 0)) for name in dict.fromkeys(names)]


def read_preemption(body: bytes | memoryview) -> tuple[Pod, dict[str, Victims]]:
    pod, envelope = _read_envelope(body)
    whole = envelope.get("nodenametovictims") or envelope.get("nodetovictims")
    by_uid = envelope.get("nodenametometavictims")
    victims = {}
    for name, raw in (("NodeNameToVictims", whole), ("NodeNameToMetaVictims", by_uid)):
        with reading(name):
            for node, each in _decode_map(raw or b"{}").items():
                victims[node] = _read_victims(each, whole_pods=raw is whole)
            check_candidates(len(victims))
    return pod, victims


def preemption_result(victims: Mapping[str, Victims], nodes: Iterable[str]) -> dict[str, object]:
    return {"NodeNameToMetaVictims": {node: victims[node] for node in nodes}}


def _read_victims(raw: msgspec.Raw, *, whole_pods: bool) -> Victims:
    found = fields(raw)
    uids = [
        _decode_identity(pod).metadata.uid
        if whole_pods
        else msgspec.json.decode(fields(pod).get("uid", b'""'), type=str)
        for pod in _decode_list(found.get("pods", b"[]"))
    ]
    if "" in uids:
        raise ValueError("a victim has no UID")
    return Victims(
        [{"UID": uid} for uid in uids], msgspec.json.decode(found.get("numpdbviolations", b"0"), type=int)
    )


def _read_envelope(body: bytes | memoryview) -> tuple[Pod, dict[str, msgspec.Raw]]:
    with reading("request"):
        envelope = fields(body)
        if "pod" not in envelope:
            raise ValueError("it has no Pod")
    with reading("Pod"):
        return reduce_pod(envelope["pod"]), envelope
