"""The secret by which workers know the gateway."""

import hmac
import ipaddress
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from aiohttp import hdrs, web

from moorage.errors import UserError

VARIABLE = "MOORAGE_SECRET"
SHORTEST = 16


@dataclass(frozen=True)
class SharedSecret:
    """The gateway sends the first value and a worker accepts any, so it can be changed with no outage."""

    values: tuple[str, ...] = field(default=(), repr=False)

    @classmethod
    def load(cls, file: Path | None) -> Self:
        """From the file, else from the variable. Raises UserError, which never quotes it."""
        try:
            text = file.read_text("utf-8-sig", errors="replace") if file else os.environ.get(VARIABLE)
        except OSError as error:
            raise UserError(f"{file}: {error.strerror}") from None
        if text is None:
            return cls()
        values = tuple(text.split())
        if not values or not all(re.fullmatch(f"[!-~]{{{SHORTEST},}}", value) for value in values):
            raise UserError(
                f"{file or VARIABLE}: a secret is {SHORTEST} or more ASCII characters, with no space"
            )
        return cls(values)

    def headers(self) -> dict[str, str]:
        """Also without a secret, so that a worker that wants one says so when asked for its readiness."""
        return {hdrs.AUTHORIZATION: f"Bearer {self.values[0] if self.values else 'none'}"}

    def check(self, request: web.Request) -> None:
        given = request.headers.get(hdrs.AUTHORIZATION, "").encode(errors="replace")
        if self.values and not any(
            hmac.compare_digest(given, f"Bearer {each}".encode()) for each in self.values
        ):
            raise web.HTTPUnauthorized(text=f"the caller does not have this worker's {VARIABLE}\n")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
