"""Joins the kubelet's pods, which have only names, with the API server's, which have UIDs and phases."""

import time

import msgspec

from moorage.kube.api import Api, ApiError
from moorage.kube.names import field_equals
from moorage.kube.objects.meta import Metadata, Part
from moorage_agent.messages import Holdings, Listing
from moorage_agent.settings import ReadingError


class ContainerStatus(Part, frozen=True):
    state: dict[str, msgspec.Raw] | None = None


class Status(Part, frozen=True):
    phase: str = ""
    container_statuses: list[ContainerStatus] | None = None
    init_container_statuses: list[ContainerStatus] | None = None


class NodePod(Part, frozen=True):
    metadata: Metadata
    status: Status = Status()

    @property
    def has_ended(self) -> bool:
        containers = (*(self.status.container_statuses or ()), *(self.status.init_container_statuses or ()))
        runs = any("running" in (container.state or ()) for container in containers)
        return self.status.phase in ("Succeeded", "Failed") or (
            self.metadata.deletion_timestamp is not None and not runs
        )


class _PodList(Part, frozen=True):
    items: list[NodePod] | None = None


class Pods:
    """Asks the API server only when something changed, so that 5,000 quiet agents cost it little."""

    def __init__(self, api: Api, node: str, max_age: float) -> None:
        self._api = api
        self._node = node
        self._max_age = max_age
        self._joined: tuple[Listing, dict[str, Holdings]] | None = None
        self._joined_at = 0.0

    def forget(self) -> None:
        """After a checkpoint. A pod that was replaced under its name can leave the listing as it was."""
        self._joined = None

    async def consumers(self, listing: Listing) -> dict[str, Holdings]:
        """What live pods hold, by `namespace/name/uid`. The UID is empty if the API server lacks the pod."""
        if self._joined and self._joined[0] == listing and time.monotonic() - self._joined_at < self._max_age:
            return self._joined[1]
        pods = await self._list()
        if not listing and any(pod.status.phase == "Running" and not pod.has_ended for pod in pods.values()):
            raise ReadingError("the kubelet lists no pods although some are running; it is probably starting")
        consumers = {}
        for (namespace, name), holdings in listing.items():
            pod = pods.get((namespace, name))
            # Before 1.34 the kubelet goes on listing finished pods.
            if holdings and not (pod and pod.has_ended):
                consumers[f"{namespace}/{name}/{pod.metadata.uid if pod else ''}"] = holdings
        self._joined, self._joined_at = (listing, consumers), time.monotonic()
        return consumers

    async def _list(self) -> dict[tuple[str, str], NodePod]:
        # Version 0 is served from the API server's cache, which has an index by node.
        query = {"fieldSelector": field_equals("spec.nodeName", self._node), "resourceVersion": "0"}
        try:
            pods = msgspec.json.decode(await self._api.get("/api/v1/pods", query), type=_PodList).items
        except (ApiError, msgspec.DecodeError) as error:
            raise ReadingError(f"cannot list the node's pods: {error}") from None
        return {(pod.metadata.namespace, pod.metadata.name): pod for pod in pods or ()}
