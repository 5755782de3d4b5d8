"""Adds Moorage's scheduling gate to new pods.

It needs no state. The registration sends only pods that a policy selects, and the controller lifts the
gate from any that turn out not to need it. Nothing is counted here, since the pod may yet be refused.
"""

import msgspec
from aiohttp import web
from prometheus_client import Counter

from moorage.cluster.pod import GATE
from moorage.cluster.reading.meta import MALFORMED, Part
from moorage.cluster.reading.pod import SchedulingGate
from moorage.documents import describe
from moorage.protocol import PROBE_LABEL, PROBED
from moorage_webhook.admission import Request, allow, patched, read_review

GATED = Counter("moorage_gates_added", "New pods that the webhook has gated, dry runs included.")


class NewPodSpec(Part, frozen=True):
    node_name: str = ""
    scheduling_gates: list[SchedulingGate] | None = None


class NewPod(Part, frozen=True):
    spec: NewPodSpec


async def gate_pod(call: web.Request) -> web.Response:
    request = await read_review(call)
    try:
        return allow(request, patched(_operations(request)))
    except MALFORMED as error:
        raise web.HTTPBadRequest(text=f"not a pod: {describe(error)}") from None


def _operations(request: Request) -> list[object]:
    if request.resource.resource == "events":
        return [{"op": "add", "path": f"/metadata/labels/{PROBE_LABEL.replace('/', '~1')}", "value": PROBED}]
    if (request.operation, request.resource.resource, request.sub_resource) != ("CREATE", "pods", ""):
        return []
    spec, gate = msgspec.json.decode(request.object, type=NewPod).spec, SchedulingGate(GATE)
    if spec.node_name or gate in (spec.scheduling_gates or ()):  # A pod cannot have both a node and a gate.
        return []
    GATED.inc()
    if spec.scheduling_gates:
        return [{"op": "add", "path": "/spec/schedulingGates/-", "value": gate}]
    return [{"op": "add", "path": "/spec/schedulingGates", "value": [gate]}]
