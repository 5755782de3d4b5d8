"""Decides who may open the console, which shows every namespace."""

import base64
import hmac
import ipaddress
import os
import re
from collections.abc import Callable, Collection
from contextlib import suppress

from aiohttp import web

from moorage.errors import UserError
from moorage.service.secret import is_loopback

TOKEN_VARIABLE = "MOORAGE_CONSOLE_TOKEN"

Check = Callable[[web.Request], None]


def token_from_environment() -> str:
    return os.environ.get(TOKEN_VARIABLE, "").strip()


def access_check(host: str, token: str, *, no_token: bool, allowed_hosts: Collection[str] = ()) -> Check:
    """A function that raises unless a request may be answered."""
    for name in allowed_hosts:
        if not re.fullmatch(r"[-\w]+(\.[-\w]+)*\.?", name, re.ASCII):
            raise UserError(f"--allowed-host: expected a DNS name with no scheme, port or *, found {name!r}")
    if token:
        return lambda request: _check_token(request, token)
    if not (no_token or is_loopback(host)):
        raise UserError(
            f"the console needs a token to listen off loopback: set {TOKEN_VARIABLE} or --token-file"
        )
    names = {name.lower().removesuffix(".") for name in ("localhost", *allowed_hosts)}
    return lambda request: _check_host(request, names, any_address=no_token)


def _check_token(request: web.Request, token: str) -> None:
    """Accept the token as a bearer token, or as the password that a browser asks for."""
    header = request.headers.get("Authorization", "")
    given = header.removeprefix("Bearer ")
    if header.startswith("Basic "):
        with suppress(ValueError):
            given = base64.b64decode(header.removeprefix("Basic ")).decode().partition(":")[2]
    if not hmac.compare_digest(given.encode(errors="replace"), token.encode()):
        challenge = {"WWW-Authenticate": 'Basic realm="Moorage", charset="UTF-8"'}
        raise web.HTTPUnauthorized(
            text="give the console's token, as a bearer token or a password\n", headers=challenge
        )


def _check_host(request: web.Request, names: Collection[str], *, any_address: bool) -> None:
    """Another site can point its own DNS name at the console, and then read what a browser fetches from it.

    An IP address cannot be pointed elsewhere in that way.
    """
    with suppress(ValueError):
        host = (request.url.raw_host or "").removesuffix(".")
        if host in names:
            return
        address = ipaddress.ip_address(host)
        if any_address or address.is_loopback:
            return
    raise web.HTTPForbidden(
        text="without a token the console does not answer under this host name; see --allowed-host\n"
    )
