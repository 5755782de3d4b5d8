"""Edits the ConfigMap of Volcano's scheduler, which reads it again by itself."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import msgspec

from moorage.errors import UserError
from moorage.kube.api import Api, ApiError
from moorage.kube.connect import find_kubeconfig
from moorage_cli.errors import CommandError
from moorage_cli.installer.document import Document
from moorage_cli.installer.files import diff
from moorage_cli.installer.gateway import Gateway
from moorage_cli.installer.node import digest
from moorage_cli.installer.run import Run, say
from moorage_cli.installer.volcano_bypasses import bypasses
from moorage_cli.installer.volcano_conf import called_urls, tiers_of, url_of
from moorage_cli.installer.volcano_layout import add_entries, remove_entries, restore_conformance
from moorage_cli.installer.volcano_version import LATEST, SCHEDULER_PODS, Version, running_version
from moorage_cli.volcano_config import extender_arguments
from moorage_cli.volcano_secret import with_secret

RECEIPT = "moorage.dev/installed"
"""An annotation, so that it is written in one step with the change."""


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


class _Receipt(msgspec.Struct):
    url: str
    digest: str
    original: str


class _ConfigMapMetadata(msgspec.Struct, rename="camel"):
    resource_version: str
    annotations: dict[str, str] = {}


class _ConfigMap(msgspec.Struct):
    metadata: _ConfigMapMetadata
    data: dict[str, str] = {}


class _ConfigMapContent:
    """The configuration as it was read."""

    def __init__(self, api: Api, target: Target, found: _ConfigMap) -> None:
        if target.key not in found.data:
            raise UserError(f"{target} does not exist; --key picks one of: {', '.join(found.data)}")
        self._api, self._target, self._version = api, target, found.metadata.resource_version
        self._content = found.data[target.key].encode()
        self.document = Document(target, self._content)
        try:
            recorded = found.metadata.annotations.get(RECEIPT, "null")
            self.receipt: _Receipt | None = msgspec.json.decode(recorded, type=_Receipt | None)
        except msgspec.DecodeError as error:
            raise UserError(f"{target}: the annotation {RECEIPT} is damaged: {error}") from None

    def own_urls(self, url: str) -> set[str]:
        return {url, self.receipt.url} if self.receipt else {url}

    def unwired(self, url: str) -> bytes:
        """The original if nobody else has edited it since, and otherwise without the entries for `url`."""
        if self.receipt and self.receipt.digest == digest(self._content):
            return self.receipt.original.encode()
        document, own = Document(self._target, self._content), self.own_urls(url)
        tiers, called = tiers_of(document), set(called_urls(document))
        if called & own or not called:
            if self.receipt:
                restore_conformance(tiers, tiers_of(Document(self._target, self.receipt.original.encode())))
            remove_entries(tiers, lambda entry: url_of(entry) in ("", *own))
        return document.render()

    async def scheduler_version(self) -> Version:
        namespace, cause = self._target.namespace, "no pod that mounts it has a version in its image tag"
        try:
            listing = await self._api.get(f"{self._target.namespace_path}/pods", SCHEDULER_PODS)
            pods = msgspec.json.decode(listing).get("items") or []
            if version := running_version(pods, namespace, self._target.name):
                return version
        except ApiError as error:
            cause = str(error)
        say(
            f"The version of the Volcano that reads {namespace}/{self._target.name} is unknown: {cause}. "
            "Assuming v1.11 or later; for an earlier one, pass --volcano-version."
        )
        return LATEST

    async def write(self, content: bytes, receipt: _Receipt | None, run: Run) -> None:
        if content == self._content and bool(receipt) == bool(self.receipt):
            say("Nothing to change.")
        elif run.dry_run:
            print(diff(str(self._target), self._content, content), end="")
        else:
            annotations = {RECEIPT: msgspec.json.encode(receipt).decode() if receipt else None}
            metadata = {"resourceVersion": self._version, "annotations": annotations}
            data = {self._target.key: content.decode()}
            await self._api.patch(self._target.path, {"metadata": metadata, "data": data})
            say(f"Changed {self._target}. Volcano reads it once its kubelet has, within about a minute.")


async def install(
    target: Target,
    gateway: Gateway,
    run: Run,
    *,
    ignorable: bool,
    replace: bool,
    version: Version | None = None,
) -> None:
    """Wire Moorage into Volcano's ConfigMap. By default, `version` comes from the scheduler's image."""
    url = gateway.url.rstrip("/")
    if run.wait and not run.dry_run:
        say(f"Waiting for the gateway at {url} ...")
        await gateway.wait_until_ready(run.timeout)
    async with _opened(target) as conf:
        others = [each for each in called_urls(conf.document) if each not in conf.own_urls(url)]
        if others and not replace:
            raise UserError(
                f"{target}: Volcano takes one extender, and calls {others[0]!r}; --replace replaces it"
            )
        version = version or await conf.scheduler_version()
        original = conf.unwired(url)
        wired = Document(target, original)
        if not (tiers := tiers_of(wired)):
            raise UserError(f"{target}: there is no tier to add the extender to")
        remove_entries(tiers, lambda _: True)
        called = with_secret(url, gateway.volcano_secret or "")
        add_entries(tiers, extender_arguments(called, ignorable=ignorable), version)
        _require_safe(wired, version)
        content = (conf.document if wired.data == conf.document.data else wired).render()
        await conf.write(content, _Receipt(url, digest(content), original.decode()), run)


def _require_safe(wired: Document, version: Version) -> None:
    found = bypasses(wired, version)
    if unsafe := [f"- {each.problem}. {each.fix}" for each in found if each.evicts_wrongly]:
        heading = f"{wired.name}: Moorage cannot protect pods under this configuration, so it is unchanged:"
        raise UserError("\n".join([heading, *unsafe]))
    for each in found:
        say(f"Warning: {each.problem}. {each.fix}")


async def uninstall(target: Target, run: Run) -> None:
    async with _opened(target) as conf:
        await conf.write(
            conf.unwired(conf.receipt.url) if conf.receipt else conf.document.render(), None, run
        )


@asynccontextmanager
async def _opened(target: Target) -> AsyncIterator[_ConfigMapContent]:
    try:
        async with Api(find_kubeconfig(target.kubeconfig)) as api:
            yield _ConfigMapContent(
                api, target, msgspec.json.decode(await api.get(target.path), type=_ConfigMap)
            )
    except ApiError as error:
        if error.status == 404:
            raise UserError(
                f"there is no ConfigMap {target.namespace}/{target.name}; see --namespace and --configmap"
            ) from None
        raise CommandError(f"{target}: {error}") from None
