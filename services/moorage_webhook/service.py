"""The webhook."""

import asyncio
from contextlib import suppress
from pathlib import Path

from moorage.kube.api import Api, ApiError
from moorage.kube.connect import find_kubeconfig
from moorage.protocol import GATE_ROUTE
from moorage.service.certificate import Certificate
from moorage.service.server import Address, run_service
from moorage_webhook.gating import gate_pod
from moorage_webhook.review import Reviewer

ROUTE = "/mutate/nodes"
CONNECT_SECONDS = 5


async def serve(address: Address, kubeconfig: Path | None, certificate: Path, key: Path) -> None:
    tls = Certificate(certificate, key)
    async with Api(find_kubeconfig(kubeconfig)) as api:
        # Loading the client takes a second, which a review has no time for.
        with suppress(ApiError, TimeoutError):
            async with asyncio.timeout(CONNECT_SECONDS):
                await api.get("/api")
        # Ready whatever the API server does: an absent webhook deflates every node.
        await run_service(
            address,
            problem=lambda: "",
            routes={ROUTE: Reviewer(api).handle, GATE_ROUTE: gate_pod},
            tasks=[tls.follow],
            tls=tls.context,
        )
