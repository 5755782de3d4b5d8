"""A server's certificate, read again when its files change, so that a rotation needs no restart."""

import asyncio
import ssl
from pathlib import Path
from typing import NoReturn

import structlog

from moorage.errors import UserError

log = structlog.get_logger()

POLL_SECONDS = 1


class Certificate:
    def __init__(self, certificate: Path, key: Path, client_authority: Path | None = None) -> None:
        """Raises UserError. With an authority, a client may show a certificate, which it must have signed."""
        self._files = certificate, key
        self.client_authority = client_authority
        self._contents = self._read()
        self._current = self._load()
        self.context = self._load()
        """The listening socket's context. It hands each connection to the current certificate."""
        self.context.sni_callback = self._hand_over

    async def follow(self) -> NoReturn:
        problem = ""
        while True:
            await asyncio.sleep(POLL_SECONDS)
            try:
                if (contents := self._read()) != self._contents:
                    self._current, self._contents = self._load(), contents
                    log.info("loaded a new certificate", file=str(self._files[0]))
                problem = ""
            except UserError as error:  # Perhaps only one of the two files has been replaced so far.
                if str(error) != problem:
                    log.warning("keeping the last good certificate", cause=str(error))
                problem = str(error)

    def _hand_over(
        self, connection: ssl.SSLSocket | ssl.SSLObject, _name: str | None, _context: object
    ) -> None:
        connection.context = self._current

    def _read(self) -> list[bytes]:
        try:
            return [file.read_bytes() for file in (*self._files, self.client_authority) if file]
        except OSError as error:
            raise UserError(f"{error.filename}: {error.strerror}") from None

    def _load(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        try:
            context.load_cert_chain(*self._files, password="")  # Or an encrypted key would prompt for one.
        except OSError as error:
            mismatch = getattr(error, "reason", "") == "KEY_VALUES_MISMATCH"
            cause = (
                "the key is not the certificate's"
                if mismatch
                else "not a PEM certificate and an unencrypted key"
            )
            raise UserError(f"{self._files[0]}, {self._files[1]}: {cause}") from None
        if self.client_authority:
            context.verify_mode = ssl.CERT_OPTIONAL  # A kubelet's probe has none to show.
            try:
                context.load_verify_locations(self.client_authority)
            except OSError:
                raise UserError(f"{self.client_authority}: not a PEM certificate") from None
        return context
