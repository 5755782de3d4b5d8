"""Creates a dump's objects in an API server that no controller is watching yet."""

import asyncio
import json
import re
from collections.abc import Callable, Iterator, Sequence
from http import HTTPStatus

from moorage.errors import UserError
from moorage.kube.api import ApiError
from moorage.kube.resource import Resource
from moorage_cli.sandbox.client import Client, Object
from moorage_cli.simulate.objects import CUSTOM_RESOURCES, Name, is_taken, name_of, of_kind, owner_name

ABSENT_OWNERS = "absent.moorage.dev/v1"
"""The garbage collector deletes what has lost its owner, unless it does not know the owner's API."""

# Each stage needs the UIDs or the presence of earlier ones. All other kinds come last: a
# LimitRange, for one, must not touch pods that are older than it.
_STAGES = (
    ("Namespace", "PriorityClass", "RuntimeClass"),
    ("Node",),
    ("Deployment", "StatefulSet", "DaemonSet", "Job", "Rollout"),
    ("ReplicaSet",),
    ("Pod",),
    ("PersistentVolumeClaim",),
)
_AT_ONCE = 16
_ADMISSION_TRIES = 20
_UID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def stand_in_crds() -> list[Object]:
    """One without a schema for each kind that Moorage reads."""
    return [_schemaless(each) for each in CUSTOM_RESOURCES]


class Loader:
    def __init__(self, client: Client) -> None:
        self.created: dict[Name, Object] = {}
        self._client = client
        self._new_uids: dict[str, str] = {}

    async def load(self, dump: Sequence[Object], progress: Callable[[int], None]) -> None:
        """Raises UserError if the API server refuses an object: without it, the result would mislead."""
        staged = {kind for stage in _STAGES for kind in stage}
        rest = [item for item in dump if item["kind"] not in staged]
        refusals: list[str] = []

        async def work(queue: Iterator[Object]) -> None:
            for item in queue:
                try:
                    await self._load(item)
                except ApiError as error:
                    refusals.append(f"{name_of(item)}: {error}")
                progress(len(self.created))

        for stage in (*(of_kind(dump, *kinds) for kinds in _STAGES), rest):
            queue = iter(stage)
            await asyncio.gather(*(work(queue) for _ in range(_AT_ONCE)))
            if refusals:
                more = f" (and {len(refusals) - 1} more)" if len(refusals) > 1 else ""
                raise UserError(f"--cluster: {min(refusals)}{more}")
        for item in of_kind(dump, "PriorityClass"):
            if item.get("globalDefault"):
                await self._client.patch("PriorityClass", name_of(item).name, {"globalDefault": True})

    def relinked(self, item: Object) -> Object:
        """The object without its status, and with references to the objects that were created here."""
        metadata = {key: value for key, value in item["metadata"].items() if key != "uid"}
        if references := metadata.get("ownerReferences"):
            metadata["ownerReferences"] = [self._owner(item, each) for each in references]
        result = item | {"metadata": metadata}
        if item["kind"] != "Node":  # A node is created with its status.
            result.pop("status", None)
        claim = item.get("spec", {}).get("claimRef") if item["kind"] == "PersistentVolume" else None
        if isinstance(claim, dict) and claim.get("uid") in self._new_uids:
            result["spec"] = item["spec"] | {"claimRef": claim | {"uid": self._new_uids[claim["uid"]]}}
        return result

    async def restore_status(self, item: Object) -> None:
        if "status" not in item:
            return
        kind, namespace, name = name_of(item)
        status = item["status"]
        if kind == "CustomNodeResource":  # Its zones name their pods by UID.
            status = self._with_new_uids(status)
        try:
            await self._client.patch(kind, f"{name}/status", {"status": status}, namespace)
        except ApiError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
            await self._client.patch(kind, name, {"status": status}, namespace)  # It has no subresource.

    async def _load(self, item: Object) -> None:
        name, manifest = name_of(item), self.relinked(item)
        manifest.pop("globalDefault", None)  # Until the pods are in: those without a class have none.
        try:
            created = await self._create(manifest)
        except ApiError as error:
            if error.status != HTTPStatus.CONFLICT:
                raise
            # The server makes a few namespaces and priority classes itself.
            labels = {"labels": manifest["metadata"].get("labels", {})}
            created = await self._client.patch(name.kind, name.name, {"metadata": labels}, name.namespace)
        self.created[name] = created
        if old_uid := item["metadata"].get("uid"):
            self._new_uids[old_uid] = created["metadata"]["uid"]
        if name.kind == "PersistentVolumeClaim":  # Moorage's record of its allocation has its UID.
            annotations = item["metadata"].get("annotations", {})
            if (renewed := self._with_new_uids(annotations)) != annotations:
                changes = {"metadata": {"annotations": renewed}}
                await self._client.patch(name.kind, name.name, changes, name.namespace)
        if name.kind != "Node":
            await self.restore_status(item)

    def _with_new_uids(self, part: Object) -> Object:
        text = _UID.sub(lambda old: self._new_uids.get(old[0], old[0]), json.dumps(part))
        return dict(json.loads(text))

    async def _create(self, manifest: Object) -> Object:
        for _ in range(_ADMISSION_TRIES):
            try:
                return await self._client.create(manifest)
            except ApiError as error:
                if "no PriorityClass" not in str(error):
                    raise
            await asyncio.sleep(0.1)  # Admission reads classes from a cache.
        return await self._client.create(manifest)

    def _owner(self, item: Object, reference: Object) -> Object:
        owner = self.created.get(owner_name(item, reference)) if is_taken(reference) else None
        if owner:
            return reference | {"uid": owner["metadata"]["uid"]}
        return reference | {"apiVersion": ABSENT_OWNERS, "uid": reference.get("uid") or reference["name"]}


def _schemaless(resource: Resource) -> Object:
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = resource.api_version.partition("/")[2]
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": f"{resource.records.name}.{resource.group}",
            "annotations": {"api-approved.kubernetes.io": "unapproved, a stand-in"},
        },
        "spec": {
            "group": resource.group,
            "scope": "Namespaced" if resource.namespaced else "Cluster",
            "names": {"kind": resource.kind, "plural": resource.records.name},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        },
    }
