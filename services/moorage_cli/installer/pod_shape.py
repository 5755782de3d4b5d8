"""The fields of a static pod that the installer reads."""

from typing import Any

import msgspec


class _PodShape(msgspec.Struct, rename="camel"):
    pass


class HttpGet(_PodShape):
    port: int | str
    host: str = ""
    path: str = "/healthz"
    scheme: str = "HTTP"


class _Probe(_PodShape):
    http_get: HttpGet | None = None


class _Port(_PodShape):
    container_port: int
    name: str = ""


class _Mount(_PodShape):
    name: str
    mount_path: str
    sub_path: str = ""


class StaticContainer(_PodShape):
    image: str
    name: str = ""
    command: list[str] | None = None
    args: list[str] | None = None
    ports: list[_Port] | None = None
    volume_mounts: list[_Mount] | None = None
    readiness_probe: _Probe | None = None
    liveness_probe: _Probe | None = None


class _HostPath(_PodShape):
    path: str


class _Volume(_PodShape):
    name: str
    host_path: _HostPath | None = None


class _PodSpec(_PodShape):
    containers: list[StaticContainer]
    volumes: list[_Volume] | None = None


class _PodMetadata(_PodShape):
    name: str
    annotations: dict[str, Any] | None = None


class StaticPod(_PodShape):
    metadata: _PodMetadata
    spec: _PodSpec
