"""open-local's gauges, under the names and labels that its dashboards query."""

import asyncio
from collections.abc import Iterator
from itertools import chain

from moorage.cluster.kinds import PODS_ON_NODE
from moorage.cluster.state import Cluster
from moorage.features.storage.demand import VolumeRequest, inline_request
from moorage.features.storage.node_storage import NodeStorage
from moorage.features.storage.policy import LocalStorage
from moorage.features.storage.records import REPORTS, VOLUMES_ON_NODE
from moorage.protocol import GaugesAnswer, GaugesRequest
from moorage.store.replica import Replica

Sample = tuple[str, dict[str, str], int]

NODES_PER_SLICE = 25
"""Filter calls get their turn in between."""

GAUGES = {
    "local_volume_group_total": "Bytes that open-local may use in the volume group.",
    "local_volume_group_used": "Bytes of it that volumes have taken or been promised.",
    "local_device_total": "The device's size in bytes.",
    "local_device_available": "The device's size in bytes, whether or not it is taken.",
    "local_device_bind": "1 if a claim has taken the device.",
    "local_mount_point_total": "The mount point's size in bytes.",
    "local_mount_point_available": "The mount point's size in bytes, whether or not it is taken.",
    "local_mount_point_bind": "1 if a claim has taken the mount point.",
    "local_allocated_num": "Claims that have a volume or an allocation on the node.",
    "local_local_pv": "The PersistentVolume's size in bytes.",
    "local_inline_volume": "The inline volume's size in bytes.",
}
_PREFIXES = {"Device": "local_device", "MountPoint": "local_mount_point"}
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


async def render_gauges(replica: Replica, policy: LocalStorage, _: GaugesRequest) -> GaugesAnswer:
    """Written out here, because prometheus-client renders a whole cluster without a pause."""
    cluster = replica.cluster
    lines = {name: [f"# HELP {name} {text}\n# TYPE {name} gauge\n"] for name, text in GAUGES.items()}
    for number, node in enumerate(sorted(cluster.all(REPORTS)), 1):
        if node in cluster.nodes:
            for name, labels, value in chain(
                _of_pools(policy.storage(node, cluster)), _of_volumes(node, cluster)
            ):
                pairs = (f'{key}="{text.translate(_ESCAPES)}"' for key, text in sorted(labels.items()))
                lines[name].append(f"{name}{{{','.join(pairs)}}} {value}\n")
        if number % NODES_PER_SLICE == 0:
            await asyncio.sleep(0)
    return GaugesAnswer("".join("".join(family) for family in lines.values() if len(family) > 1))


def _of_pools(storage: NodeStorage) -> Iterator[Sample]:
    node = {"nodename": storage.node}
    for pool in storage.pools:
        if pool.type == "LVM":
            yield "local_volume_group_total", node | {"vgname": pool.name}, pool.size
            yield "local_volume_group_used", node | {"vgname": pool.name}, pool.size - pool.free
        elif prefix := _PREFIXES.get(pool.type):
            unit = node | {"name": pool.name}
            yield f"{prefix}_total", unit | {"type": pool.media}, pool.size
            yield f"{prefix}_available", unit | {"type": pool.media}, pool.size
            yield f"{prefix}_bind", unit, int(pool.free < pool.size)
    yield "local_allocated_num", node, sum(charge.request.type != "CSI" for charge in storage.placed.values())


def _of_volumes(node: str, cluster: Cluster) -> Iterator[Sample]:
    for volume in cluster.find(VOLUMES_ON_NODE, node):
        if volume.type and not volume.read_only:
            namespace, _, claim = volume.claim.rpartition("/")
            labels = {"pv_name": volume.name, "pv_type": volume.type, "status": volume.phase}
            labels |= {"pvc_ns": namespace, "pvc_name": claim, "storage_name": volume.pool}
            yield "local_local_pv", labels | {"nodename": node}, volume.size
    for pod in cluster.find(PODS_ON_NODE, node):
        for inline in pod.inline_volumes:
            if isinstance(request := inline_request(inline), VolumeRequest):
                labels = {"pod_namespace": pod.namespace, "pod_name": pod.name, "volume_name": inline.name}
                yield "local_inline_volume", labels | {"nodename": node, "vgname": request.pool}, request.size
