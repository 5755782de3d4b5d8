"""Joins the kubelet's pods, which have only names, with the API server's, which have UIDs and phases."""

import time

import msgspec

from moorage.cluster.reading.meta import Metadata, Part
from moorage.features.topology import keys
from moorage.kube.api import Api, ApiError
from moorage.kube.names import field_equals
from moorage_agent.assignments import Checkpoints
from moorage_agent.messages import Holdings, Listing
from moorage_agent.settings import ReadingError


class ContainerStatus(Part, frozen=True):
    state: dict[str, msgspec.Raw] | None = None


class ListedPodStatus(Part, frozen=True):
    phase: str = ""
    container_statuses: list[ContainerStatus] | None = None
    init_container_statuses: list[ContainerStatus] | None = None


class NodePod(Part, frozen=True):
    metadata: Metadata
    status: ListedPodStatus = ListedPodStatus()

    @property
    def kubelet_uid(self) -> str:
        """The kubelet knows a static pod by another UID than the API server does."""
        return (self.metadata.annotations or {}).get(keys.MIRROR, self.metadata.uid)

    @property
    def has_ended(self) -> bool:
        containers = (*(self.status.container_statuses or ()), *(self.status.init_container_statuses or ()))
        runs = any("running" in (container.state or ()) for container in containers)
        return self.status.phase in ("Succeeded", "Failed") or (
            self.metadata.deletion_timestamp is not None and not runs
        )


PodsByName = dict[tuple[str, str], NodePod]
"""The key is the namespace and the name."""


class _PodList(Part, frozen=True):
    items: list[NodePod] | None = None


class Pods:
    """Asks the API server only when something changed, so that 5,000 quiet agents cost it little."""

    def __init__(self, api: Api, node: str, max_age: float) -> None:
        self._api = api
        self._node = node
        self._max_age = max_age
        self._listed: tuple[Listing, PodsByName] | None = None
        self._listed_at = 0.0

    def forget(self) -> None:
        """List again after a checkpoint: a pod replaced under its name leaves the listing as it was."""
        self._listed = None

    async def of_node(self, listing: Listing) -> PodsByName:
        """The API server's pods on this node, as of when the kubelet's listing last changed."""
        if (
            not self._listed
            or self._listed[0] != listing
            or time.monotonic() - self._listed_at >= self._max_age
        ):
            pods = await self._list()
            if not listing and any(
                pod.status.phase == "Running" and not pod.has_ended for pod in pods.values()
            ):
                raise ReadingError(
                    "the kubelet lists no pods although some are running; it is probably starting"
                )
            self._listed, self._listed_at = (listing, pods), time.monotonic()
        return self._listed[1]

    async def _list(self) -> PodsByName:
        # Version 0 is served from the API server's cache, which has an index by node.
        query = {"fieldSelector": field_equals("spec.nodeName", self._node), "resourceVersion": "0"}
        try:
            pods = msgspec.json.decode(await self._api.get("/api/v1/pods", query), type=_PodList).items
        except (ApiError, msgspec.DecodeError) as error:
            raise ReadingError(f"cannot list the node's pods: {error}") from None
        return {(pod.metadata.namespace, pod.metadata.name): pod for pod in pods or ()}


def consumers_of(listing: Listing, pods: PodsByName, checkpoints: Checkpoints) -> dict[str, Holdings]:
    """What live pods hold, by `namespace/name/uid`. The UID is empty if the API server lacks the pod."""
    consumers = {}
    for (namespace, name), listed in listing.items():
        pod = pods.get((namespace, name))
        holdings = checkpoints.complete(pod.kubelet_uid, listed) if pod else listed
        # Before 1.34 the kubelet goes on listing finished pods.
        if holdings and not (pod and pod.has_ended):
            consumers[f"{namespace}/{name}/{pod.metadata.uid if pod else ''}"] = holdings
    return consumers
