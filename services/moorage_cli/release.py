"""`moorage release`: lifts Moorage's gate from every pod, with nothing but the API server."""

import asyncio
from http import HTTPStatus
from pathlib import Path

import msgspec

from moorage.cluster.kinds import PODS
from moorage.features.registry import RESOURCES
from moorage.framework.gates.pods import GATED_RESOURCE, GatedPod, reduce_gated_pod, ungating_patch
from moorage.framework.gates.registration import configuration_path
from moorage.framework.watching.reflector import PAGE_SIZE, Page
from moorage.kube.api import Api, ApiError
from moorage.kube.connect import find_kubeconfig
from moorage_cli.errors import CommandError

ROUNDS = 5
"""A pod that changes between the listing and the patch is tried again in the next round."""
AT_ONCE = 16
UNREGISTERING_SECONDS = 2
"""An API server may go on gating pods for a moment after the registration is deleted."""


async def run_release(kubeconfig: Path | None, unregister: str | None) -> None:
    async with Api(find_kubeconfig(kubeconfig)) as api:
        try:
            await api.log_in()
            if unregister:
                await delete_registration(api, unregister)
                await asyncio.sleep(UNREGISTERING_SECONDS)
            released, failures = await _release_all(api)
        except ApiError as error:
            raise CommandError(str(error)) from None
    print(f"Lifted Moorage's gate from {released} {'pod' if released == 1 else 'pods'}.")
    if failures:
        pod, cause = min(failures.items())
        raise CommandError(f"pods that are still gated: {len(failures)}, such as {pod}: {cause}")


async def delete_registration(api: Api, name: str) -> None:
    try:
        await api.call("DELETE", configuration_path(name))
    except ApiError as error:
        if error.status != HTTPStatus.NOT_FOUND:
            raise


async def gated_pods(api: Api) -> list[GatedPod]:
    query, found = {"limit": str(PAGE_SIZE), "fieldSelector": GATED_RESOURCE.fields}, list[GatedPod]()
    while True:
        page = msgspec.json.decode(await api.get(GATED_RESOURCE.path(), query), type=Page)
        found += filter(None, map(reduce_gated_pod, page.items or ()))
        if not page.metadata.next_page:
            return found
        query["continue"] = page.metadata.next_page


async def _release_all(api: Api) -> tuple[int, dict[str, str]]:
    """How many pods were released, and why the others were not."""
    released, failures, slots = 0, dict[str, str](), asyncio.Semaphore(AT_ONCE)

    async def release(gated: GatedPod) -> None:
        nonlocal released
        try:
            async with slots:
                await api.patch(
                    RESOURCES[PODS].path(gated.pod.namespace, gated.pod.name), ungating_patch(gated)
                )
            released += 1
        except ApiError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                failures[gated.pod.key] = str(error)

    for _ in range(ROUNDS):
        failures.clear()
        await asyncio.gather(*map(release, await gated_pods(api)))
        if not failures:
            break
    return released, failures
