"""Volcano's version, which decides how its plugins' votes on victims are combined."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from moorage.errors import UserError

Version = tuple[int, int]

LATEST: Version = (1, 15)
"""Assumed when the version is unknown. The layout for it protects pods under earlier versions too."""
SCHEDULER_PODS = {"labelSelector": "app=volcano-scheduler"}
"""The query that lists the pods of Volcano's scheduler."""

_VERSION = re.compile(r"v?(1)\.(\d{1,3})(?:[.+_-].*)?")


def parse_version(text: str | None) -> Version | None:
    """The value of --volcano-version, or None if the flag was not given."""
    if not text:
        return None
    if not (found := _VERSION.fullmatch(text)):
        raise UserError(f"--volcano-version: {text!r} is not a version of Volcano, such as 1.9 or v1.15.1")
    return int(found[1]), int(found[2])


def running_version(pods: Iterable[Mapping[str, Any]], namespace: str, config_map: str) -> Version | None:
    """The version in the image tag of the pods that mount this ConfigMap. During an upgrade, the newest."""
    images = [
        container["image"].partition("@")[0]
        for pod in pods
        if pod["metadata"]["namespace"] == namespace
        for volume in pod["spec"].get("volumes", ())
        if volume.get("configMap", {}).get("name") == config_map
        for container in pod["spec"]["containers"]
        if any(mount["name"] == volume["name"] for mount in container.get("volumeMounts", ()))
    ]
    tags = (_VERSION.fullmatch(image.rpartition(":")[2]) for image in images)
    return max(((int(tag[1]), int(tag[2])) for tag in tags if tag), default=None)
