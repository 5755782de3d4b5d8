"""Who may look. The console shows every namespace."""

import base64
import hmac
from collections.abc import Callable
from contextlib import suppress

from aiohttp import web

from moorage.errors import UserError
from moorage.service.secret import is_loopback

Check = Callable[[web.Request], None]


def access_check(host: str, token: str, *, no_token: bool) -> Check:
    """A function that raises unless a request may be answered."""
    if token:
        return lambda request: _check_token(request, token)
    if no_token:
        return lambda request: None
    if not is_loopback(host):
        raise UserError(
            "the console needs a token to listen off loopback: set MOORAGE_CONSOLE_TOKEN or --token-file"
        )
    return _check_host


def _check_token(request: web.Request, token: str) -> None:
    """As a bearer token, or as the password that a browser asks for."""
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


def _check_host(request: web.Request) -> None:
    """Another site can point its own name at loopback, and then read what a browser fetches from it."""
    with suppress(ValueError):
        if is_loopback(request.url.host or ""):
            return
    raise web.HTTPForbidden(text="without a token the console answers only under a loopback name\n")
