"""Secrets by which a service knows its callers: the gateway, Volcano or Prometheus."""

import base64
import hmac
import ipaddress
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from aiohttp import hdrs, web

from moorage.errors import UserError

VARIABLE = "MOORAGE_SECRET"
SHORTEST = 16


@dataclass(frozen=True)
class SharedSecret:
    """A caller sends the first value and a service accepts any, so it can be changed with no outage."""

    values: tuple[str, ...] = field(default=(), repr=False)
    variable: str = VARIABLE

    @classmethod
    def load(cls, file: Path | None = None, variable: str = VARIABLE) -> Self:
        """Read the secret from the file, else from the variable. A UserError never quotes it."""
        try:
            text = file.read_text("utf-8-sig", errors="replace") if file else os.environ.get(variable)
        except OSError as error:
            raise UserError(f"{file}: {error.strerror}") from None
        if text is None:
            return cls((), variable)
        values = tuple(text.split())
        if not values or not all(re.fullmatch(f"[!-~]{{{SHORTEST},}}", value) for value in values):
            raise UserError(
                f"{file or variable}: a secret is {SHORTEST} or more ASCII characters, with no space"
            )
        return cls(values, variable)

    def headers(self) -> dict[str, str]:
        """The headers to send. They are sent without a secret too, so that a worker can ask for one."""
        return {hdrs.AUTHORIZATION: f"Bearer {self.values[0] if self.values else 'none'}"}

    def is_shown_in(self, request: web.Request) -> bool:
        given = presented_secret(request)
        return any(hmac.compare_digest(given, each.encode()) for each in self.values)

    def check(self, request: web.Request) -> None:
        """Lets every caller in if there is no secret."""
        if self.values and not self.is_shown_in(request):
            raise web.HTTPUnauthorized(text=f"the caller does not have this service's {self.variable}\n")


def presented_secret(request: web.Request) -> bytes:
    """The call's bearer token, or its password under Basic authentication. Empty if it has neither."""
    scheme, _, value = request.headers.get(hdrs.AUTHORIZATION, "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(value).partition(b":")[2]
    return value.encode(errors="replace") if scheme.lower() == "bearer" else b""


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
