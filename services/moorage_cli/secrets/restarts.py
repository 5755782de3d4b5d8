"""Finds the pods that still go by what a Secret used to hold."""

from collections.abc import Collection, Mapping
from typing import Any

from moorage.cluster.timestamp import unix_time

COMPONENT = "app.kubernetes.io/component"


def is_outdated(pod: Mapping[str, Any], changed_at: Mapping[str, int], reading_once: Collection[str]) -> bool:
    """`changed_at` is in Unix time, by Secret. Variables are read once, and so are some files."""
    spec = pod["spec"]
    sources = (each.get("valueFrom", {}) for one in spec["containers"] for each in one.get("env", ()))
    read = {each["secretKeyRef"]["name"] for each in sources if "secretKeyRef" in each}
    if pod["metadata"]["labels"].get(COMPONENT) in reading_once:
        read |= {each["secret"]["secretName"] for each in spec.get("volumes", ()) if "secret" in each}
    states = (each["state"] for each in pod["status"].get("containerStatuses", ()))
    starts = [unix_time(each["running"]["startedAt"]) for each in states if "running" in each]
    return any(started < changed_at.get(secret, 0) for started in starts for secret in read)
