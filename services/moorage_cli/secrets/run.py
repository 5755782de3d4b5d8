"""`moorage secrets`: one pass over a release's Secrets, and over what depends on them."""

import asyncio
import secrets
import time
from base64 import b64encode
from datetime import UTC, datetime, timedelta
from http import HTTPStatus
from pathlib import Path
from typing import Any

import msgspec

from moorage.cluster.timestamp import timestamp, unix_time
from moorage.errors import UserError
from moorage.framework.gates.registration import configuration_path
from moorage.kube.api import Api, ApiError
from moorage.kube.connect import find_kubeconfig
from moorage.kube.names import api_path
from moorage.kube.secret import Secret, read_secret
from moorage_cli.errors import CommandError
from moorage_cli.secrets.certificates import Data, renewed
from moorage_cli.secrets.plan import Plan
from moorage_cli.secrets.restarts import is_outdated

CHANGED_AT = "moorage.dev/changed-at"
HELM_RELEASE = "meta.helm.sh/release-name"
PLAN_KEY = "plan.json"
RETRY_SECONDS = 1


class Release:
    """The ConfigMap with the plan owns the Secrets, so they go when the release does."""

    def __init__(self, api: Api, namespace: str, config_map: dict[str, Any], now: datetime) -> None:
        self._api, self._namespace, self._now = api, namespace, now
        name, uid = config_map["metadata"]["name"], config_map["metadata"]["uid"]
        self._owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": name, "uid": uid}
        try:
            self._plan = msgspec.json.decode(config_map.get("data", {}).get(PLAN_KEY, ""), type=Plan)
        except msgspec.DecodeError as error:
            raise UserError(f"{namespace}/{name}/{PLAN_KEY}: {error}") from None
        self._changed_at: dict[str, int] = {}

    async def reconcile(self) -> None:
        for name, keys in self._plan.passwords.items():
            found = await self._read(name)
            await self._write(name, found, new_passwords(keys) | (found.data if found else {}), "Opaque")
        for holders in self._plan.authorities:
            before = {each: await self._read(each.secret) for each in holders}
            group = {holder: each.data if each else {} for holder, each in before.items()}
            for holder, data in renewed(group, timedelta(days=self._plan.days), self._now).items():
                await self._write(holder.secret, before[holder], data, "kubernetes.io/tls")
        await self._restart_outdated_pods()
        for name in self._plan.webhook_configurations:
            await self._inject_authority(name)

    async def _read(self, name: str) -> Secret | None:
        return await read_secret(self._api, self._namespace, name)

    async def _write(self, name: str, found: Secret | None, data: Data, kind: str) -> None:
        path = self._path("secrets", name)
        metadata: dict[str, Any] = {"labels": self._plan.labels}
        # A Secret that version 0.1.0 rendered must outlive a rollback to it, which deletes the ConfigMap.
        if not (found and HELM_RELEASE in found.metadata.annotations):
            metadata["ownerReferences"] = [self._owner]
        changed_at = found.metadata.annotations.get(CHANGED_AT) if found else None
        if is_changed := found is None or found.data != data:
            changed_at = timestamp(time.time())
            metadata["annotations"] = {CHANGED_AT: changed_at}
        if found is None:
            # Unlike a POST, an apply can be allowed for one name. Under a manager of its own, it conflicts
            # with a run that has made the Secret meanwhile.
            made = {"apiVersion": "v1", "kind": "Secret", "type": kind, "data": _encoded(data)}
            body = made | {"metadata": metadata | {"name": name}}
            await self._api.apply(path, body, f"moorage-{secrets.token_hex(4)}")
        elif is_changed or metadata.get("ownerReferences", []) != found.metadata.owner_references:
            metadata["resourceVersion"] = found.metadata.resource_version
            await self._api.patch(
                path, {"metadata": metadata, "data": dict.fromkeys(found.data) | _encoded(data)}
            )
        if is_changed:
            print(f"{'Renewed' if found else 'Made'} the Secret {name}.")
        self._changed_at[name] = unix_time(changed_at)

    async def _restart_outdated_pods(self) -> None:
        selector = ",".join(map("=".join, self._plan.labels.items()))
        listing = msgspec.json.decode(await self._api.get(self._path("pods"), {"labelSelector": selector}))
        for pod in listing["items"]:
            if is_outdated(pod, self._changed_at, self._plan.reading_once):
                await self._api.call("DELETE", self._path("pods", pod["metadata"]["name"]))
                print(
                    f"Deleted the pod {pod['metadata']['name']}, which had read a Secret before it changed."
                )

    async def _inject_authority(self, name: str) -> None:
        source = await self._read(self._plan.webhook_secret)
        if source is None or not source.data.get("ca.crt"):
            raise CommandError(
                f"there is no Secret {self._plan.webhook_secret} with a ca.crt; "
                "add it, or have the authority injected through webhook.annotations"
            )
        bundle, path = b64encode(source.data["ca.crt"]).decode(), configuration_path(name)
        found = msgspec.json.decode(await self._api.get(path))
        if any(each["clientConfig"].get("caBundle") != bundle for each in found["webhooks"]):
            for each in found["webhooks"]:
                each["clientConfig"]["caBundle"] = bundle
            version = {"resourceVersion": found["metadata"]["resourceVersion"]}
            await self._api.patch(path, {"metadata": version, "webhooks": found["webhooks"]})
            print(f"Gave the MutatingWebhookConfiguration {name} its caBundle.")

    def _path(self, *segments: str) -> str:
        return api_path("api", "v1", "namespaces", self._namespace, *segments)


async def keep_secrets(
    kubeconfig: Path | None, namespace: str, config_map: str, timeout: float, now: datetime | None = None
) -> None:
    """Try until `timeout`, since the release's other objects may still be on their way."""
    deadline, path = (
        time.monotonic() + timeout,
        api_path("api", "v1", "namespaces", namespace, "configmaps", config_map),
    )
    async with Api(find_kubeconfig(kubeconfig)) as api:
        while True:
            try:
                found = msgspec.json.decode(await api.get(path))
                await Release(api, namespace, found, now or datetime.now(UTC)).reconcile()
                print("The Secrets are current.")
                return
            except (ApiError, CommandError) as error:
                is_conflict = isinstance(error, ApiError) and error.status == HTTPStatus.CONFLICT
                if time.monotonic() >= deadline and not is_conflict:
                    raise CommandError(str(error)) from None
                await asyncio.sleep(RETRY_SECONDS)


def new_passwords(keys: list[str]) -> dict[str, bytes]:
    return {key: secrets.token_hex(20).encode() for key in keys}


def _encoded(data: Data) -> dict[str, str]:
    return {key: b64encode(value).decode() for key, value in data.items()}
