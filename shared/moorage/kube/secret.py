"""Reads one Secret."""

from typing import Any

import msgspec

from moorage.kube.api import Api
from moorage.kube.names import api_path


class SecretMetadata(msgspec.Struct, rename="camel"):
    resource_version: str
    annotations: dict[str, str] = {}
    owner_references: list[dict[str, Any]] = []


class Secret(msgspec.Struct):
    metadata: SecretMetadata
    data: dict[str, bytes] = {}


async def read_secret(api: Api, namespace: str, name: str) -> Secret | None:
    found = await api.find(api_path("api", "v1", "namespaces", namespace, "secrets", name))
    return None if found is None else msgspec.json.decode(found, type=Secret)
