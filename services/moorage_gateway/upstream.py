"""The gateway that a relay forwards to, and the certificates by which the two know each other."""

import ssl
from dataclasses import dataclass
from pathlib import Path

import aiohttp

from moorage.errors import UserError
from moorage.service.secret import SharedSecret


@dataclass(frozen=True)
class Upstream:
    url: str
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    server_name: str | None = None
    """The name in the upstream's certificate. `url` usually has an address, since cluster DNS may be down."""

    def __post_init__(self) -> None:
        if bool(self.cert_file) != bool(self.key_file):
            raise UserError("--upstream-cert-file and --upstream-key-file go together")
        if not self.url.startswith("https://") and (self.ca_file or self.cert_file or self.server_name):
            raise UserError("--upstream-url must begin with https:// for certificates to be used")

    def session(self) -> aiohttp.ClientSession:
        """Raises UserError if a certificate cannot be read."""

        async def name_the_server(
            request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
        ) -> aiohttp.ClientResponse:
            request.server_hostname = self.server_name
            return await send(request)

        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=self._context()),
            headers=SharedSecret().headers(),  # With them, /readyz also says if our certificate is refused.
            middlewares=[name_the_server],
        )

    def _context(self) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
        except OSError as error:
            raise UserError(f"--upstream-ca-file {self.ca_file}: {error.strerror}") from None
        if self.cert_file:
            try:
                context.load_cert_chain(self.cert_file, self.key_file, password="")
            except OSError as error:
                raise UserError(f"{self.cert_file}, {self.key_file}: {error.strerror}") from None
        return context
