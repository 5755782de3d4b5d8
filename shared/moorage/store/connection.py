"""Makes a Redis client from a URL: direct or through Sentinel, plain or over TLS."""

import os
import re
from typing import Any
from urllib.parse import unquote, urlsplit

from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.connection import parse_url
from redis.asyncio.retry import Retry
from redis.asyncio.sentinel import Sentinel
from redis.backoff import NoBackoff

from moorage.errors import UserError
from moorage.store.pools import AddressPool, SentinelPool

PASSWORD, SENTINEL_PASSWORD = PASSWORD_VARIABLES = ("MOORAGE_REDIS_PASSWORD", "MOORAGE_SENTINEL_PASSWORD")
SOCKET_SECONDS = 1.5
SENTINEL_SECONDS = 0.5
"""Sentinels are asked in turn, so one that hangs must leave time for the next."""
SENTINEL_PORT = 26379

_BY_SENTINEL = re.compile(r"(rediss?)\+sentinel://([^/?]*@)?([^/?@]+)/([^/?]+)(.*)", re.DOTALL)
_FORMS = "redis://HOST:PORT, rediss://HOST:PORT, unix://PATH or redis+sentinel://HOST:PORT,HOST:PORT/NAME"


def connect(url: str) -> Redis:
    """Nothing is sent yet. Raises UserError, which never quotes the URL: it may hold a password."""
    try:
        pool = _pool(url)
        # Only now would an unknown option be noticed.
        pool.make_connection()  # type: ignore[no-untyped-call]
    except ValueError:
        raise UserError(f"--redis-url: expected {_FORMS}") from None
    except TypeError:
        raise UserError("--redis-url: an option after the ? is unknown, or needs rediss://") from None
    return Redis.from_pool(pool)


def _pool(url: str) -> BlockingConnectionPool:
    found = _BY_SENTINEL.fullmatch(url)
    if not found:
        return AddressPool(**_options(url))
    scheme, user, hosts, name, rest = found.groups("")
    options = _options(f"{scheme}://{user}primary{rest}")
    del options["host"]
    tls = {key: value for key, value in options.items() if key.startswith("ssl_")}
    tls["ssl"] = options.pop("connection_class", None) is not None
    asking = {
        "password": os.environ.get(SENTINEL_PASSWORD) or None,
        "socket_timeout": SENTINEL_SECONDS,
        "socket_connect_timeout": SENTINEL_SECONDS,
        "protocol": 2,
        "retry": options["retry"],
    }
    places = [urlsplit(f"//{host}") for host in hosts.split(",")]
    if not all(place.hostname for place in places):
        raise ValueError
    addresses = [(place.hostname or "", place.port or SENTINEL_PORT) for place in places]
    sentinel = Sentinel(addresses, sentinel_kwargs=asking | tls)
    return SentinelPool(unquote(name), sentinel, **options | tls)  # type: ignore[no-untyped-call]


def _options(url: str) -> dict[str, Any]:
    options: dict[str, Any] = dict.fromkeys(
        ("socket_timeout", "socket_connect_timeout", "timeout"), SOCKET_SECONDS
    )
    if password := os.environ.get(PASSWORD):
        options["password"] = password
    # Fixed here because a URL can set these too, and they change the shape of replies.
    # No retries: a lost reply would run a script twice, and hide an outage for seconds.
    fixed = {"protocol": 2, "decode_responses": False, "retry": Retry(NoBackoff(), 0)}
    return options | dict(parse_url(url)) | fixed
