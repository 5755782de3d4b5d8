"""A scheduler asks for scores right after filtering. They are fetched while it reads the filter's answer."""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import dataclass

import msgspec
import structlog

from moorage.cluster.pod import Pod
from moorage_gateway.replicas import NoWorkerError
from moorage_gateway.workers import Workers

log = structlog.get_logger()

Ranks = Mapping[int, msgspec.Raw]

FRESH_SECONDS = 0.25


@dataclass(frozen=True)
class OfferedNodes:
    pod: Pod
    names: msgspec.Raw
    at: float
    scored: bool
    even: bool
    ranks: asyncio.Task[Ranks] | None


class Scoring:
    def __init__(self, workers: Workers) -> None:
        self._workers = workers
        self._offer: OfferedNodes | None = None
        self._is_followed_up = False
        """Whether scores were asked for the last offer. If not, fetching ahead is probably a waste."""
        self._ahead: asyncio.Task[Ranks] | None = None

    def note_offer(self, pod: Pod, names: msgspec.Raw, *, scored: bool, even: bool) -> None:
        names, ranks = names.copy(), None  # A view would keep the whole body.
        if scored and not even and self._is_followed_up and (self._ahead is None or self._ahead.done()):
            ranks = self._ahead = asyncio.create_task(self._fetch(pod, names))
        self._offer, self._is_followed_up = (
            OfferedNodes(pod, names, time.monotonic(), scored, even, ranks),
            False,
        )

    def has_offered(self, names: msgspec.Raw) -> bool:
        return self._offer is not None and self._offer.names == names

    async def ranks(self, pod: Pod, names: msgspec.Raw, *, exact: bool) -> Ranks:
        """Fetch the scores. Unless `exact` is set, those that cannot sway the scheduler are left out."""
        offer, self._offer = self._offer, None
        if offer is not None and offer.pod == pod and time.monotonic() - offer.at < FRESH_SECONDS:
            self._is_followed_up = offer.names == names
            if not offer.scored or (offer.even and self._is_followed_up and not exact):
                return {}
            if offer.ranks and self._is_followed_up:
                return await offer.ranks
        return await self._fetch(pod, names)

    async def _fetch(self, pod: Pod, names: msgspec.Raw) -> Ranks:
        try:
            return await self._workers.rank(pod, names)
        except NoWorkerError as error:
            log.error("cannot score", pod=pod.key, cause=str(error))
            return {}
