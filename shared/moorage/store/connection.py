"""Makes a Redis client from a URL: direct or through Sentinel, plain or over TLS."""

import os
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote, urlsplit

from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.connection import SSLConnection, parse_url
from redis.asyncio.retry import Retry
from redis.asyncio.sentinel import Sentinel, SentinelManagedConnection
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


class _TlsConnection(SSLConnection):
    """Follows renewed certificates. The library loads them anew if the files have changed, but asks once."""

    def _connection_arguments(self) -> Mapping[str, Any]:
        self.ssl_context.context = None
        return super()._connection_arguments()


class _SentinelTlsConnection(SentinelManagedConnection, _TlsConnection):
    pass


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
    if tls.pop("ssl"):
        options["connection_class"] = _SentinelTlsConnection
        for each in sentinel.sentinels:
            each.connection_pool.connection_class = _TlsConnection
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
    if (given := dict(parse_url(url))).get("connection_class") is SSLConnection:
        fixed["connection_class"] = _TlsConnection
    return options | given | fixed
