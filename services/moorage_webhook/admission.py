"""The envelope of the API server's calls. Moorage's webhooks may change an object, and never refuse one."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from aiohttp import web

from moorage.cluster.reading.meta import MALFORMED, Part
from moorage.documents import describe
from moorage.service.intake import read_body
from moorage.service.server import json_response


class ReviewedObject(Part, frozen=True):
    resource: str = ""


class User(Part, frozen=True):
    username: str = ""


class Request(Part, frozen=True):
    uid: str
    operation: str = ""
    resource: ReviewedObject = ReviewedObject()
    sub_resource: str = ""
    user_info: User = User()
    object: msgspec.Raw = msgspec.Raw(b"null")
    old_object: msgspec.Raw = msgspec.Raw(b"null")


class Review(Part, frozen=True):
    request: Request


async def read_review(call: web.Request) -> Request:
    try:
        return msgspec.json.decode(await read_body(call), type=Review).request
    except MALFORMED as error:
        raise web.HTTPBadRequest(text=f"not an AdmissionReview: {describe(error)}") from None


def allow(request: Request, answer: Mapping[str, Any]) -> web.Response:
    response = {"uid": request.uid, "allowed": True, **answer}
    return json_response(
        {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}
    )


def patched(operations: Sequence[object]) -> dict[str, Any]:
    """The part of an answer that applies a JSON patch. Its bytes are sent as base64."""
    return {"patchType": "JSONPatch", "patch": msgspec.json.encode(operations)} if operations else {}
