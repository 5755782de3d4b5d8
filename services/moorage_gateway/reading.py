"""Reading requests the way Go's decoder would, and refusing them with a cause."""

from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
from aiohttp import web

from moorage.cluster.reading.meta import MALFORMED
from moorage.documents import describe
from moorage.protocol import NULL

MAX_CANDIDATES = 50_000

_decode_object = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def fields(raw: bytes | memoryview | msgspec.Raw) -> dict[str, msgspec.Raw]:
    """An object's values, still raw, under lower-case keys. Go sends null for what it does not use."""
    return {key.lower(): value for key, value in _decode_object(raw).items() if value != NULL}


@contextmanager
def reading(part: str) -> Iterator[None]:
    """Turns a failure to decode this part of a request into a 400 that names it."""
    try:
        yield
    except MALFORMED as error:
        cause = "nested too deeply" if isinstance(error, RecursionError) else describe(error)
        raise web.HTTPBadRequest(text=f"malformed {part}: {cause}\n") from None


def check_candidates(count: int) -> None:
    """A worker judges them all before it turns to the next call."""
    if count > MAX_CANDIDATES:
        raise ValueError(f"it has {count} nodes, and the limit is {MAX_CANDIDATES}")


def is_dry_run(request: web.Request) -> bool:
    value = request.query.get("dryRun", "false").lower()
    if value not in ("true", "false", "1", "0", "all"):
        raise web.HTTPBadRequest(text="dryRun must be true or false\n")
    return value not in ("false", "0")
