"""The fields of a static pod that the installer reads."""

from typing import Any

import msgspec


class _Shape(msgspec.Struct, rename="camel"):
    pass


class HttpGet(_Shape):
    port: int | str
    host: str = ""
    path: str = "/healthz"
    scheme: str = "HTTP"


class _Probe(_Shape):
    http_get: HttpGet | None = None


class _Port(_Shape):
    container_port: int
    name: str = ""


class _Mount(_Shape):
    name: str
    mount_path: str
    sub_path: str = ""


class Container(_Shape):
    image: str
    name: str = ""
    command: list[str] | None = None
    args: list[str] | None = None
    ports: list[_Port] | None = None
    volume_mounts: list[_Mount] | None = None
    readiness_probe: _Probe | None = None
    liveness_probe: _Probe | None = None


class _HostPath(_Shape):
    path: str


class _Volume(_Shape):
    name: str
    host_path: _HostPath | None = None


class _Spec(_Shape):
    containers: list[Container]
    volumes: list[_Volume] | None = None


class _Metadata(_Shape):
    name: str
    annotations: dict[str, Any] | None = None


class Pod(_Shape):
    metadata: _Metadata
    spec: _Spec
