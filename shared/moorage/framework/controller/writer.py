"""Every write to the cluster. A leader's writes check first that it still leads."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from datetime import UTC, datetime
from typing import Any, Protocol

import msgspec
import structlog
from prometheus_client import Counter

from moorage.cluster.kind import Kind
from moorage.cluster.kinds import PODS
from moorage.cluster.pod import Pod
from moorage.cluster.timestamp import timestamp
from moorage.cluster.volumes import CLAIMS, Claim
from moorage.framework.controller.rejected_writes import RejectedWrites
from moorage.kube.api import Api, ApiError
from moorage.kube.names import api_path
from moorage.kube.resource import Resource
from moorage.store.leadership import Term

log = structlog.get_logger()

MAX_AT_ONCE = 16
REJECTED = (400, 403, 413, 422)
"""The API server works, but does not accept this write."""

WRITES = Counter("moorage_controller_writes", "Writes to the cluster.", ["action", "result"])


class Subject(Protocol):
    """Any record of a Kubernetes object."""

    @property
    def namespace(self) -> str: ...
    @property
    def name(self) -> str: ...
    @property
    def uid(self) -> str: ...


class Writer:
    """Methods return whether the write was made. A failure is logged, and left to the caller's next pass."""

    def __init__(self, api: Api, term: Term | None, resources: Mapping[Kind[Any], Resource]) -> None:
        self.resources = resources
        self._api = api
        self._check_lease = term.check if term else lambda: None
        self._slots = asyncio.Semaphore(MAX_AT_ONCE)
        self._failures: dict[str, str] = {}
        self._rejections = RejectedWrites()

    async def annotate(
        self, action: str, target: Pod | Claim, annotations: Mapping[str, str | None], *, exact: bool
    ) -> bool:
        """None removes an annotation. With `exact`, the write fails if the object has changed meanwhile."""
        version = {"resourceVersion": target.version} if exact else {}
        path = self.resources[PODS if isinstance(target, Pod) else CLAIMS].path(target.namespace, target.name)
        return await self.patch(
            action, path, {"metadata": {"uid": target.uid, "annotations": annotations, **version}}
        )

    async def patch(self, action: str, path: str, changes: Mapping[str, Any]) -> bool:
        """A JSON merge patch. `action` names it in logs and metrics."""
        return await self._write(action, path, lambda: self._api.patch(path, changes))

    async def create(self, action: str, kind: Kind[Any], item: Mapping[str, Any]) -> bool:
        """Create a cluster-scoped object."""
        path = self.resources[kind].path()
        return await self._write(action, item["metadata"]["name"], lambda: self._api.post(path, item))

    def rejection(self, action: str, path: str) -> str:
        """Why the API server rejected the last such patch, if it did."""
        return self._rejections.cause((action, path))

    async def evict(self, pod: Pod, *, exact: bool = False) -> bool:
        """Through the Eviction API, which refuses if a disruption budget would break."""
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": pod.name, "namespace": pod.namespace},
            "deleteOptions": {
                "preconditions": {"uid": pod.uid, "resourceVersion": pod.version if exact else None}
            },
        }
        path = self.resources[PODS].path(pod.namespace, pod.name, "eviction")
        return await self._write("evict", pod.key, lambda: self._api.post(path, eviction))

    async def set_status(self, kind: Kind[Any], target: Subject, status: dict[str, Any]) -> bool:
        path = self.resources[kind].path(target.namespace, target.name, "status")

        async def update() -> None:
            old = msgspec.json.decode(await self._api.get(path)).get("status") or {}
            new = _with_transition_times(status, old)
            if any(old.get(key) != value for key, value in new.items()):
                self._check_lease()
                await self._api.patch(path, {"metadata": {"uid": target.uid}, "status": new})

        return await self._write("status", path, update)

    async def event(self, kind: Kind[Any], about: Subject, severity: str, reason: str, message: str) -> bool:
        """`severity` is Normal or Warning."""
        resource = self.resources[kind]
        namespace, now = about.namespace or "default", timestamp(time.time())
        event = {
            "metadata": {"generateName": f"{about.name[:200].rstrip('.-')}-", "namespace": namespace},
            "involvedObject": {
                "apiVersion": resource.api_version,
                "kind": resource.kind,
                "namespace": about.namespace,
                "name": about.name,
                "uid": about.uid,
            },
            "type": severity,
            "reason": reason,
            "message": message[:1024],
            "source": {"component": "moorage"},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        return await self._write(
            "event",
            f"{namespace}/{about.name}",
            lambda: self._api.post(api_path("api", "v1", "namespaces", namespace, "events"), event),
        )

    async def _write(self, action: str, target: str, call: Callable[[], Awaitable[object]]) -> bool:
        if not self._rejections.is_due((action, target), time.monotonic()):
            return False
        async with self._slots:
            self._check_lease()
            try:
                await call()
            except ApiError as error:
                await self._handle_failure(action, target, error)
                return False
        self._failures.pop(action, None)
        self._rejections.forget((action, target))
        WRITES.labels(action, "done").inc()
        return True

    async def _handle_failure(self, action: str, target: str, error: ApiError) -> None:
        is_over_budget = (action, error.status) == ("evict", 429) and not error.is_denial
        if error.is_race or is_over_budget:  # The watch will show what changed, and the next pass acts on it.
            WRITES.labels(action, "refused").inc()
            if action == "evict":
                self._log_once(action, target, error)
            return
        WRITES.labels(action, "failed").inc()
        if error.is_denial or error.status in REJECTED:
            # Only this object waits. A policy that covers one namespace must not delay the others' wakes.
            if self._rejections.record((action, target), str(error), time.monotonic()):
                log.warning(f"cannot write: {action}", target=target, cause=str(error))
        else:
            self._log_once(action, target, error)
            await asyncio.sleep(error.retry_after or 1)  # Keeping the slot slows every write down.

    def _log_once(self, action: str, target: str, error: ApiError) -> None:
        if self._failures.get(action) != str(error):
            log.warning(f"cannot write: {action}", target=target, cause=str(error))
        self._failures[action] = str(error)


def _with_transition_times(status: dict[str, Any], old: dict[str, Any]) -> dict[str, Any]:
    if "conditions" not in status:
        return status
    since = {
        (each["type"], each["status"]): each.get("lastTransitionTime") for each in old.get("conditions") or ()
    }
    conditions = [
        each | {"lastTransitionTime": since.get((each["type"], each["status"])) or timestamp(time.time())}
        for each in status["conditions"]
    ]
    return status | {"conditions": conditions}


WOKEN_AT = "moorage.dev/woken-at"


def woken_now() -> dict[str, str]:
    """The annotation that wakes a pod. It has milliseconds, so that a second wake changes it too."""
    return {WOKEN_AT: datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")}
