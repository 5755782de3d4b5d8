"""What every service's command does before its service runs."""

from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import TYPE_CHECKING, Any

from moorage_cli.commands.options import Format, Verbosity, seconds

if TYPE_CHECKING:
    from moorage.service.server import Address

Serve = Callable[["Address"], Coroutine[Any, Any, None]]


def runner(
    service: str,
    host: str,
    port: int,
    level: Verbosity,
    log_format: Format,
    *,
    drain: str = "0s",
    secret_file: Path | None = None,
) -> Callable[[Serve], None]:
    import uvloop

    from moorage.service.logs import configure_logging
    from moorage.service.secret import SharedSecret
    from moorage.service.server import Address

    address = Address(host, port, seconds("--drain", drain), SharedSecret.load(secret_file))
    configure_logging(service, level, log_format)
    return lambda serve: uvloop.run(serve(address))
