"""Reads and writes the ConfigMap of Volcano's scheduler, with the installer's receipt."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec

from moorage.errors import UserError
from moorage.kube.api import Api, ApiError
from moorage.kube.connect import find_kubeconfig
from moorage_cli.errors import CommandError
from moorage_cli.installer.document import Document
from moorage_cli.installer.files import diff
from moorage_cli.installer.node import digest
from moorage_cli.installer.run import Run, say
from moorage_cli.installer.volcano_conf import called_urls, tiers_of, url_of
from moorage_cli.installer.volcano_layout import remove_entries, restore_conformance
from moorage_cli.installer.volcano_managers import is_written_by_a_tool, manager_of
from moorage_cli.installer.volcano_version import LATEST, SCHEDULER_PODS, Version, running_version

RECEIPT = "moorage.dev/installed"
"""An annotation, so that it is written in one step with the change."""


class NoConfigMapError(UserError):
    pass


@dataclass(frozen=True)
class Target:
    kubeconfig: Path | None
    namespace: str
    name: str
    key: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}/{self.key}"

    @property
    def namespace_path(self) -> str:
        return f"/api/v1/namespaces/{quote(self.namespace, safe='')}"

    @property
    def path(self) -> str:
        return f"{self.namespace_path}/configmaps/{quote(self.name, safe='')}"


class Receipt(msgspec.Struct):
    url: str
    digest: str
    original: str


class _ConfigMapMetadata(msgspec.Struct, rename="camel"):
    resource_version: str
    annotations: dict[str, str] = {}
    labels: dict[str, str] = {}
    managed_fields: list[dict[str, Any]] = []


class _ConfigMap(msgspec.Struct):
    metadata: _ConfigMapMetadata
    data: dict[str, str] = {}


class VolcanoConfigMap:
    """The configuration as it was read."""

    def __init__(self, api: Api, target: Target, found: _ConfigMap) -> None:
        if target.key not in found.data:
            raise UserError(f"{target} does not exist; --key picks one of: {', '.join(found.data)}")
        self._api, self.target, self._version = api, target, found.metadata.resource_version
        self.content = found.data[target.key].encode()
        self.document = Document(target, self.content)
        marks = found.metadata.labels.keys() | found.metadata.annotations.keys()
        self.manager = manager_of(marks, found.metadata.managed_fields)
        self._is_the_managers = is_written_by_a_tool(target.key, found.metadata.managed_fields)
        try:
            recorded = found.metadata.annotations.get(RECEIPT, "null")
            self.receipt: Receipt | None = msgspec.json.decode(recorded, type=Receipt | None)
        except msgspec.DecodeError as error:
            raise UserError(f"{target}: the annotation {RECEIPT} is damaged: {error}") from None

    @property
    def is_installed(self) -> bool:
        """Whether it has entries that the installer wrote. A receipt stays when a tool takes them over."""
        return bool(
            self.receipt and self.receipt.url in called_urls(self.document) and not self._is_the_managers
        )

    def own_urls(self, url: str) -> set[str]:
        return {url, self.receipt.url} if self.receipt else {url}

    def unwired(self, url: str) -> bytes:
        """The original if nobody else has edited it since, and otherwise without the entries for `url`."""
        if self.receipt and self.receipt.digest == digest(self.content):
            return self.receipt.original.encode()
        document, own = Document(self.target, self.content), self.own_urls(url)
        tiers, called = tiers_of(document), set(called_urls(document))
        if called & own or not called:
            if self.receipt:
                restore_conformance(tiers, tiers_of(Document(self.target, self.receipt.original.encode())))
            remove_entries(tiers, lambda entry: url_of(entry) in ("", *own))
        return document.render()

    async def scheduler_version(self) -> Version:
        namespace, cause = self.target.namespace, "no pod that mounts it has a version in its image tag"
        try:
            listing = await self._api.get(f"{self.target.namespace_path}/pods", SCHEDULER_PODS)
            pods = msgspec.json.decode(listing).get("items") or []
            if version := running_version(pods, namespace, self.target.name):
                return version
        except ApiError as error:
            cause = str(error)
        say(
            f"The version of the Volcano that reads {namespace}/{self.target.name} is unknown: {cause}. "
            "Assuming v1.11 or later; for an earlier one, pass --volcano-version."
        )
        return LATEST

    async def write(self, content: bytes, receipt: Receipt | None, run: Run) -> None:
        if content == self.content and bool(receipt) == bool(self.receipt):
            say("Nothing to change.")
        elif run.dry_run:
            print(diff(str(self.target), self.content, content), end="")
        else:
            annotations = {RECEIPT: msgspec.json.encode(receipt).decode() if receipt else None}
            metadata = {"resourceVersion": self._version, "annotations": annotations}
            data = {self.target.key: content.decode()}
            await self._api.patch(self.target.path, {"metadata": metadata, "data": data})
            if content != self.content:
                say(f"Changed {self.target}. Volcano reads it once its kubelet has, within about a minute.")


@asynccontextmanager
async def opened(target: Target) -> AsyncIterator[VolcanoConfigMap]:
    try:
        async with Api(find_kubeconfig(target.kubeconfig)) as api:
            yield VolcanoConfigMap(
                api, target, msgspec.json.decode(await api.get(target.path), type=_ConfigMap)
            )
    except ApiError as error:
        if error.status == 404:
            raise NoConfigMapError(
                f"there is no ConfigMap {target.namespace}/{target.name}; see --namespace and --configmap"
            ) from None
        raise CommandError(f"{target}: {error}") from None
