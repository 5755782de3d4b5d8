"""One leader among a service's replicas, by a lease in Redis."""

import asyncio
import gc
import os
import secrets
import socket
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, NoReturn

import msgspec
import structlog

from moorage.store.client import DeposedError, Store, StoreError

log = structlog.get_logger()

LEASE_SECONDS = 5.0
POLL_SECONDS = 0.25


class Term:
    """One spell as leader. The token is never used again, so it fences the writes of this term."""

    def __init__(self) -> None:
        holder = {"host": socket.gethostname(), "pid": os.getpid(), "term": secrets.token_hex(8)}
        self.token = msgspec.json.encode(holder).decode()
        self.ends_at = 0.0

    def check(self) -> None:
        """Call before a write that Redis cannot fence. A process that was paused may have lost its lease."""
        if time.monotonic() >= self.ends_at:
            raise DeposedError


class Leadership:
    def __init__(self, store: Store, name: str, lease_seconds: float = LEASE_SECONDS) -> None:
        self.leading = False
        self.problem = "starting"
        self._store = store
        self._name = name
        self._seconds = lease_seconds

    async def run(self, lead: Callable[[Term], Coroutine[Any, Any, None]]) -> NoReturn:
        """Run `lead` whenever this replica has the lease, and cancel it when the lease is lost."""
        term = Term()
        while True:
            # The token stays until it has led. A call that timed out may have taken the lease with it.
            if await self._extend(term, take=True):
                await self._serve(term, lead)
                if (task := asyncio.current_task()) and task.cancelling():
                    raise asyncio.CancelledError  # A TaskGroup drops one that comes together with an error.
                term = Term()
                await asyncio.sleep(0)  # The loop still holds the call that woke this task.
                _free_what_the_term_left()
            await asyncio.sleep(POLL_SECONDS)

    async def _serve(self, term: Term, lead: Callable[[Term], Coroutine[Any, Any, None]]) -> None:
        log.info("became the leader")
        self.leading = True
        try:
            # Before Python 3.13, a TaskGroup that fails leaves its task marked as being cancelled.
            # Up to 3.11.2 the next timeout would then end that task, so each term gets one of its own.
            await asyncio.create_task(self._hold(term, lead))
        except* (DeposedError, StoreError):
            log.warning("is no longer the leader")
        finally:
            self.leading, term.ends_at = False, 0
            with suppress(StoreError):  # Spares a standby the wait.
                await self._store.lease(self._name, term.token, "drop", 0)

    async def _hold(self, term: Term, lead: Callable[[Term], Coroutine[Any, Any, None]]) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._keep(term))
            tasks.create_task(lead(term))

    async def _keep(self, term: Term) -> NoReturn:
        while True:
            await asyncio.sleep(self._seconds / 5)
            term.check()  # After a pause, calls that are still connecting must stop before Redis answers.
            if not await self._extend(term, take=False) and not self.problem:
                raise DeposedError
            term.check()

    async def _extend(self, term: Term, *, take: bool) -> bool:
        asked_at = time.monotonic()
        try:
            held = await self._store.lease(self._name, term.token, "take" if take else "renew", self._seconds)
        except StoreError as error:
            if str(error) != self.problem:
                log.warning(str(error))
            self.problem = str(error)
            return False
        self.problem = ""
        if held:
            term.ends_at = asked_at + 0.9 * self._seconds  # Stop a little before Redis lets another in.
        return held


def _free_what_the_term_left() -> None:
    """Collect a past term's state. Cancelled tasks hold it in cycles that the collector cannot see."""
    gc.unfreeze()
    gc.collect()
    gc.freeze()
