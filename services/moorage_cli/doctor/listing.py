"""Reads the cluster. Only `list` and access reviews are used, so nothing changes."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

import msgspec

from moorage.cluster.reading.meta import MALFORMED, Identified
from moorage.cluster.record import object_key
from moorage.cluster.state import Cluster
from moorage.features.registry import FEATURES, RESOURCES
from moorage.framework.config import Config, MetricsSettings
from moorage.framework.gates.registration import DOMAIN, configuration_path
from moorage.framework.watching.metrics import MetricsPoller
from moorage.kube.api import Api, ApiError
from moorage.kube.names import field_equals
from moorage.kube.permission import Permission
from moorage.kube.resource import Resource
from moorage_cli.doctor.evidence import COMPONENT_LABEL, NAME_LABEL, AccessReview, Listing
from moorage_cli.doctor.permissions import needs
from moorage_cli.installer.volcano_version import SCHEDULER_PODS, Version, running_version

_PAGE_SIZE = 500
_FIRST_ANSWER_SECONDS = 20
_VOLCANO_CONFIGMAP = "volcano-scheduler-configmap"
_REVIEWS = "/apis/authorization.k8s.io/v1"


class _Continuation(msgspec.Struct):
    token: str = msgspec.field(default="", name="continue")


class _Page(msgspec.Struct):
    metadata: _Continuation
    items: list[msgspec.Raw] | None = None


async def read_cluster(kubeconfig: str | None, config: Config) -> Listing | str:
    """The listing, or why there is none."""
    listing = Listing()
    async with Api(kubeconfig) as api:
        try:
            await api.log_in()
            async with asyncio.timeout(_FIRST_ANSWER_SECONDS):
                await api.get("/api")
            await asyncio.gather(*(_take(api, resource, listing) for resource in RESOURCES.values()))
        except (ApiError, TimeoutError, msgspec.DecodeError) as error:
            return str(error) or "the API server is unreachable: timed out"
        await _take_metrics(api, config, listing.cluster)
        try:
            listing.access = [
                await _access(api, service, subject, permissions)
                for service, permissions in needs(listing).items()
                for subject in await _subjects(api, service)
            ]
        except ApiError as error:
            listing.access = str(error)
        try:
            listing.gate_entries = await _gate_entries(api)
        except ApiError as error:
            listing.gate_entries = str(error)
        try:
            listing.volcano, listing.volcano_versions = await _volcano(api)
        except ApiError as error:
            listing.volcano = str(error)
    return listing


async def _take(api: Api, resource: Resource, listing: Listing) -> None:
    query = {"limit": str(_PAGE_SIZE)}
    try:
        while True:
            page = msgspec.json.decode(await api.get(resource.path(), query), type=_Page)
            for raw in page.items or ():
                with suppress(*MALFORMED):  # The watcher skips such an object too, and counts it.
                    identity = msgspec.json.decode(raw, type=Identified).metadata
                    key = object_key(identity.namespace, identity.name)
                    listing.cluster.put(resource.records, key, resource.reduce(raw))
            if not page.metadata.token:
                return
            query["continue"] = page.metadata.token
    except ApiError as error:
        if error.status == HTTPStatus.NOT_FOUND and resource.optional:
            listing.absent.add(resource.records)
        else:
            listing.unread[resource.records] = str(error)


async def _take_metrics(api: Api, config: Config, cluster: Cluster) -> None:
    poller = MetricsPoller(api, config.section(MetricsSettings))
    for kind, records in (
        await poller.poll(lambda: cluster, FEATURES.needed_metrics(cluster, config))
    ).items():
        for key, record in records.items():
            cluster.put(kind, key, record)


async def _items(api: Api, plural: str, query: Mapping[str, str]) -> list[dict[str, Any]]:
    return msgspec.json.decode(await api.get(f"/api/v1/{plural}", query)).get("items") or []


async def _gate_entries(api: Api) -> list[str]:
    configurations = msgspec.json.decode(await api.get(configuration_path())).get("items") or ()
    entries = (entry for each in configurations for entry in each.get("webhooks", ()))
    return [each["name"] for each in entries if each["name"].endswith(DOMAIN) and "matchConditions" in each]


async def _subjects(api: Api, service: str) -> list[dict[str, Any]]:
    """The service accounts of a service's pods. If it has none, an empty subject stands for ourselves."""
    pods = await _items(api, "pods", {"labelSelector": f"{NAME_LABEL}=moorage,{COMPONENT_LABEL}={service}"})
    accounts = {
        (pod["metadata"]["namespace"], pod["spec"].get("serviceAccountName", "default")) for pod in pods
    }
    return [
        {
            "user": f"system:serviceaccount:{namespace}:{name}",
            "groups": [
                "system:serviceaccounts",
                f"system:serviceaccounts:{namespace}",
                "system:authenticated",
            ],
        }
        for namespace, name in sorted(accounts)
    ] or [{}]


async def _access(
    api: Api, service: str, subject: dict[str, Any], permissions: list[Permission]
) -> AccessReview:
    path = f"{_REVIEWS}/{'' if subject else 'self'}subjectaccessreviews"

    async def is_allowed(permission: Permission) -> bool:
        answer = await api.post(path, {"spec": {**subject, "resourceAttributes": permission.attributes()}})
        return bool(msgspec.json.decode(answer)["status"]["allowed"])

    denied = [str(each) for each in permissions if not await is_allowed(each)]
    return AccessReview(service, subject.get("user", ""), denied)


async def _volcano(api: Api) -> tuple[dict[str, str], dict[str, Version]]:
    """The ConfigMaps that its scheduler mounts, whatever the release's name; else those of the usual name."""
    pods = await _items(api, "pods", SCHEDULER_PODS)
    mounted = {
        (pod["metadata"]["namespace"], volume["configMap"]["name"])
        for pod in pods
        for volume in pod["spec"].get("volumes", ())
        if "configMap" in volume
    }
    found = []
    for namespace, name in sorted(mounted):
        path = f"namespaces/{quote(namespace, safe='')}/configmaps"
        found += await _items(api, path, {"fieldSelector": field_equals("metadata.name", name)})
    if not mounted:
        found = await _items(api, "configmaps", {"fieldSelector": f"metadata.name={_VOLCANO_CONFIGMAP}"})
    confs = {
        f"{each['metadata']['namespace']}/{each['metadata']['name']}": text
        for each in found
        for key, text in each.get("data", {}).items()
        if key.endswith("scheduler.conf")
    }
    return confs, {"/".join(each): version for each in mounted if (version := running_version(pods, *each))}
