"""Gives the stack's webhook a certificate, and registers it in the cluster for as long as it runs."""

import base64
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import structlog

from moorage.framework.gates.registration import configuration, configuration_path
from moorage.kube.api import Api, ApiError
from moorage.kube.connect import find_kubeconfig
from moorage.protocol import GATE_ROUTE
from moorage.service.issuing import Authority
from moorage_cli.errors import CommandError
from moorage_cli.ports import LOOPBACK
from moorage_cli.private_files import write_private
from moorage_cli.release import delete_registration, gated_pods

log = structlog.get_logger()

REGISTRATION = "moorage-up"


def issue_certificate(directory: Path) -> tuple[bytes, list[str]]:
    """Returns the authority's certificate, and the webhook's flags."""
    authority = Authority.create("moorage-up")
    pair = authority.issue("webhook", [LOOPBACK], server=True)
    return authority.certificate, [
        f"--tls-cert-file={write_private(directory / 'webhook.crt', pair.certificate)}",
        f"--tls-key-file={write_private(directory / 'webhook.key', pair.key)}",
    ]


@asynccontextmanager
async def registered(kubeconfig: Path | None, url: str, authority: bytes) -> AsyncIterator[None]:
    """It takes the place of a registration that an earlier run left behind when it was killed."""
    client = {"url": url + GATE_ROUTE, "caBundle": base64.b64encode(authority).decode()}
    async with Api(find_kubeconfig(kubeconfig)) as api:
        try:
            await api.log_in()
            await _create_or_update(api, client)
        except ApiError as error:
            raise CommandError(f"--register-webhook: {error}") from None
        try:
            yield
        finally:
            await _unregister(api)


async def _create_or_update(api: Api, client: dict[str, str]) -> None:
    """The entries of an earlier run stay, so that no pod under a limit passes meanwhile."""
    wanted = configuration(REGISTRATION, client)
    try:
        await api.post(configuration_path(), wanted)
    except ApiError as error:
        if not error.is_race:
            raise
        merge_by_name = {"Content-Type": "application/strategic-merge-patch+json"}
        await api.call("PATCH", configuration_path(REGISTRATION), body=wanted, headers=merge_by_name)


async def _unregister(api: Api) -> None:
    try:
        await delete_registration(api, REGISTRATION)
        if count := len(await gated_pods(api)):
            log.warning("pods are still gated; `moorage release` lets them go", pods=count)
    except ApiError as error:
        log.error(
            f"cannot unregister the webhook; run `moorage release --unregister {REGISTRATION}`",
            cause=str(error),
        )
