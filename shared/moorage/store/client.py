"""Every Redis command that Moorage sends. docs/compatibility.md describes the keys."""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from importlib.resources import files
from itertools import chain
from typing import Any, Literal, Self, cast

import msgspec
from redis.exceptions import RedisError

from moorage.cluster.grant import Grant, GrantChange
from moorage.cluster.kind import Kind
from moorage.cluster.source import Phase
from moorage.errors import UserError
from moorage.store.connection import connect

PREFIX = "moorage:v1:"
STREAM = PREFIX + "changes"
DECISIONS = PREFIX + "decisions"
NULL = b"null"

MAX_CHANGES = 500
"""The most changes in one script. Lua's `unpack` fails near 8,000, and Redis does nothing meanwhile."""
MAX_ENTRIES = 64
"""The most stream entries in one read."""
BLOCK_MILLISECONDS = 500
_UNSAFE = re.compile(r"UNSAFE (.*?)\.(?: |$)")
"""A refusal by prelude.lua. Redis appends the script's name to it."""

Change = tuple[str, str, bytes]
"""A kind's name, a key, and the record's JSON or `NULL`."""


class StoreError(Exception):
    """Redis did not answer, or refused. A write may or may not have been applied."""


class UnsafeRedisError(StoreError):
    """The server is set up so that it could lose a hold without a sign."""


class DeposedError(Exception):
    """Another replica leads now, or Redis was replaced. The write was refused."""


class Outcome(StrEnum):
    WRITTEN = "written"
    CONFLICT = "conflict"
    """Something else was granted since the decision's state. Catch up and decide again."""
    SUPERSEDED = "superseded"
    """A later call has written one of these grants."""
    SETTLING = "settling"
    LOST = "lost"
    """The epoch is over, or Redis did not answer."""


@dataclass(frozen=True)
class Position:
    epoch: str
    seq: int
    phase: Phase


@dataclass(frozen=True)
class Entry:
    epoch: str
    seq: int
    changes: list[Change]


class Store:
    def __init__(self, url: str) -> None:
        self._redis = connect(url)
        sources = {
            path.name.removesuffix(".lua"): path.read_text()
            for path in files(__package__).joinpath("lua").iterdir()
        }
        prelude = sources.pop("prelude")
        self._scripts = {
            name: self._redis.register_script(prelude + source) for name, source in sources.items()
        }

    async def __aenter__(self) -> Self:
        """Raises UserError if Redis is unsafe. A Redis that is only down may come back, so it is no error."""
        try:
            await self.position()
        except UnsafeRedisError as error:
            await self._redis.aclose()
            raise UserError(str(error)) from None
        except StoreError:
            pass
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._redis.aclose()

    async def position(self) -> Position | None:
        """None until a watcher has started an epoch on this server."""
        return _position(await self._run("position"))

    async def scan(self, kind: Kind[Any]) -> AsyncIterator[list[Change]]:
        """A kind's records, a page at a time. Changes made meanwhile may or may not show."""
        cursor = 0
        while True:
            cursor, page = await _checked(self._redis.hscan(PREFIX + kind.name, cursor, count=MAX_CHANGES))
            yield [(kind.name, key.decode(), value) for key, value in page.items()]
            if cursor == 0:
                return

    async def read(self, after: int, *, block: bool) -> list[Entry]:
        wait = BLOCK_MILLISECONDS if block else None
        streams = await _checked(self._redis.xread({STREAM: f"{after}-0"}, count=MAX_ENTRIES, block=wait))
        return [
            _entry(identity, fields.items()) for _, entries in streams or () for identity, fields in entries
        ]

    async def grant(
        self, epoch: str, seen: int, stamp: int, grants: Sequence[GrantChange], *, compare: bool
    ) -> tuple[Outcome, list[Entry]]:
        """Write all or none. Also returns the entries after `seen`, its own included.

        No grant with a later stamp than `stamp` is replaced or removed. With `compare`, the write
        is refused if anything else was granted after `seen`.
        """
        changes = ((kind.name, key, msgspec.json.encode(grant)) for kind, key, grant in grants)
        return _outcome(
            await self._run("grant", epoch, seen, stamp, int(compare), *chain.from_iterable(changes))
        )

    async def restore(self, epoch: str, kind: Kind[Any], key: str, grant: Grant) -> None:
        """Write back a grant from an earlier epoch."""
        await self.grant(epoch, -1, grant.stamp, grant.changes(kind, key), compare=False)

    async def begin(self, token: str, proposed_epoch: str) -> Position:
        position = _position(await self._fenced("begin", token, proposed_epoch))
        assert position is not None
        return position

    async def publish(self, token: str, epoch: str, phase: Phase, changes: Sequence[Change]) -> None:
        await self._fenced("publish", token, epoch, phase, *chain.from_iterable(changes))

    async def release(self, token: str, epoch: str, ended: Sequence[tuple[Kind[Any], str, Grant]]) -> None:
        named = ((kind.name, key, grant.stamp) for kind, key, grant in ended)
        await self._fenced("release", token, epoch, *chain.from_iterable(named))

    async def lease(
        self, name: str, token: str, action: Literal["take", "renew", "drop"], seconds: float
    ) -> bool:
        return bool(await self._run("lease", name, token, action, int(seconds * 1000)))

    async def add_decisions(self, decisions: Iterable[bytes], kept: int) -> None:
        pipeline = self._redis.pipeline(transaction=False)
        for decision in decisions:
            pipeline.xadd(DECISIONS, {"decision": decision}, maxlen=kept)
        await _checked(pipeline.execute())

    async def decisions(self, count: int, after: str) -> list[tuple[str, bytes]]:
        if after:
            entries = await _checked(self._redis.xrange(DECISIONS, f"({after}", "+", count))
        else:
            entries = reversed(await _checked(self._redis.xrevrange(DECISIONS, count=count)))
        return [(identity.decode(), fields[b"decision"]) for identity, fields in entries]

    async def _fenced(self, script: str, *arguments: Any) -> Any:
        reply = await self._run(script, *arguments)
        if reply is None:
            raise DeposedError
        return reply

    async def _run(self, script: str, *arguments: Any) -> Any:
        return await _checked(self._scripts[script](args=arguments))


async def _checked(call: Awaitable[Any]) -> Any:
    task = asyncio.current_task()
    assert task is not None
    cancellations = task.cancelling()
    try:
        return await call
    except (RedisError, OSError) as error:
        if unsafe := _UNSAFE.match(str(error)):
            raise UnsafeRedisError(f"Redis is unsafe to use: {unsafe[1]}") from error
        raise StoreError(f"Redis is unavailable: {str(error) or type(error).__name__}") from error
    finally:
        # redis-py uses `wait_for`, which before Python 3.12 drops a cancellation that comes just as a
        # write ends. The task would run on, and whoever cancelled it would wait for ever.
        if task.cancelling() > cancellations:
            raise asyncio.CancelledError


def _outcome(reply: list[Any]) -> tuple[Outcome, list[Entry]]:
    outcome, entries = reply
    return Outcome(outcome.decode()), [
        _entry(identity, zip(flat[::2], flat[1::2], strict=True)) for identity, flat in entries
    ]


def _position(reply: list[Any] | None) -> Position | None:
    return Position(reply[0].decode(), reply[1], cast(Phase, reply[2].decode())) if reply else None


def _entry(identity: bytes, fields: Iterable[tuple[bytes, bytes]]) -> Entry:
    (_, epoch), *rest = fields
    changes = []
    for field, value in rest:
        kind, _, key = field.decode().partition(":")
        changes.append((kind, key, value))
    return Entry(epoch.decode(), int(identity.partition(b"-")[0]), changes)
