"""Stands in for every node's kubelet: marks bound pods Running and Ready, and finishes deletions."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime

import structlog

from moorage.kube.api import ApiError
from moorage_cli.sandbox.api_server import ApiServer
from moorage_cli.sandbox.client import Client, Object, connect

_RETRY_SECONDS = 0.5

log = structlog.get_logger()


@asynccontextmanager
async def run_kubelets(server: ApiServer, namespace: str | None = None) -> AsyncIterator[None]:
    """`namespace` keeps it away from the pods of a real kubelet."""
    async with connect(server) as client:
        task = asyncio.create_task(_tend_pods(client, namespace))
        try:
            yield
        finally:
            task.cancel()
            await asyncio.wait([task])


async def _tend_pods(client: Client, namespace: str | None) -> None:
    while True:
        # Each new watch begins with every pod, so whatever failed is tried again.
        try:
            async with asyncio.TaskGroup() as tasks:
                async for event, pod in client.watch("Pod", namespace, fields="spec.nodeName!="):
                    if event != "DELETED":
                        tasks.create_task(_tend(client, pod))
        except* ApiError as errors:
            log.warning("kubelet stand-in is retrying", cause=str(errors.exceptions[0]))
        await asyncio.sleep(_RETRY_SECONDS)


async def _tend(client: Client, pod: Object) -> None:
    metadata, phase = pod["metadata"], pod["status"]["phase"]
    path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}"
    try:
        if "deletionTimestamp" not in metadata:
            if phase == "Pending":
                await _set_status(client, path, pod, _running(pod))
        elif metadata.get("finalizers") and phase in ("Pending", "Running"):
            # The Job controller keeps its finalizer on a pod until that pod has ended.
            await _set_status(client, path, pod, {"phase": "Failed"})
        elif metadata.get("deletionGracePeriodSeconds"):
            options = {"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}}
            await client.request("DELETE", path, json=options)
    except ApiError as error:
        if error.is_denial:  # It must not hold up other pods.
            log.warning("kubelet stand-in cannot write", pod=metadata["name"], cause=str(error))
        elif not error.is_race:
            raise


async def _set_status(client: Client, path: str, pod: Object, status: Object) -> None:
    patch = {"metadata": {"uid": pod["metadata"]["uid"]}, "status": status}
    # A strategic merge keeps the conditions that others wrote, such as PodScheduled.
    headers = {"Content-Type": "application/strategic-merge-patch+json"}
    await client.request("PATCH", f"{path}/status", json=patch, headers=headers)


def _running(pod: Object) -> Object:
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    return {
        "phase": "Running",
        "startTime": now,
        "conditions": [
            {"type": condition, "status": "True", "lastTransitionTime": now}
            for condition in ("Initialized", "ContainersReady", "Ready")
        ],
        "containerStatuses": [
            {
                "name": container["name"],
                "image": container["image"],
                "ready": True,
                "started": True,
                "state": {"running": {"startedAt": now}},
            }
            for container in pod["spec"]["containers"]
        ],
    }
