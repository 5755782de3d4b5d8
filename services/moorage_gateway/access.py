"""Decides who may call the gateway, and on which port."""

from dataclasses import dataclass, field

from aiohttp import web

from moorage.errors import UserError
from moorage.service.certificate import Certificate
from moorage.service.secret import SharedSecret, is_loopback

VOLCANO_SECRET = "MOORAGE_VOLCANO_SECRET"
METRICS_TOKEN = "MOORAGE_METRICS_TOKEN"


@dataclass(frozen=True)
class Access:
    """Volcano and open-local's driver cannot show a client certificate, so each can have its own port."""

    tls: Certificate | None = None
    volcano_port: int | None = None
    open_local_port: int | None = None
    volcano_secret: SharedSecret = field(default_factory=lambda: SharedSecret.load(variable=VOLCANO_SECRET))
    metrics_token: SharedSecret = field(default_factory=lambda: SharedSecret.load(variable=METRICS_TOKEN))

    def __post_init__(self) -> None:
        if self.volcano_port is not None and not self.volcano_secret.values:
            raise UserError(f"whoever reaches --volcano-port could take holds: set {VOLCANO_SECRET}")

    def check_client(self, request: web.Request) -> None:
        if self._wants_certificate and not _has_certificate(request):
            raise web.HTTPForbidden(text="this gateway requires a client certificate\n")

    def check_reader(self, request: web.Request) -> None:
        self.check_client(request)
        _refuse_rebinding(request)

    def check_scraper(self, request: web.Request) -> None:
        """The metrics name claims, so they are open only on a gateway that is open anyway."""
        is_open = not (self._wants_certificate or self.metrics_token.values)
        if is_open:
            _refuse_rebinding(request)
        elif not (_has_certificate(request) or self.metrics_token.is_shown_in(request)):
            raise web.HTTPUnauthorized(
                text=f"/metrics needs {METRICS_TOKEN} as a bearer token, or a client certificate\n"
            )

    @property
    def _wants_certificate(self) -> bool:
        return self.tls is not None and self.tls.client_authority is not None


def _refuse_rebinding(request: web.Request) -> None:
    """A web page can point its own DNS name at loopback, and a browser then sends its GET with no Origin."""
    local_address = request.get_extra_info("sockname", ("",))[0]
    if is_loopback(local_address) and not request.secure and not is_loopback(request.url.host or ""):
        raise web.HTTPForbidden(text="on loopback, the Host must be localhost or a loopback address\n")


def _has_certificate(request: web.Request) -> bool:
    return bool(request.get_extra_info("peercert"))  # The handshake has verified any that was shown.
