"""`moorage console`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from moorage.errors import UserError
from moorage_cli.commands.options import (
    LOCAL_REDIS,
    ConfigFile,
    RedisUrl,
)
from moorage_cli.commands.running import Serve, add_service

PORT = 8714


def register(app: typer.Typer) -> None:
    add_service(app, "console", PORT, console)


def console(
    redis_url: RedisUrl = LOCAL_REDIS,
    service_url: Annotated[
        list[str] | None,
        typer.Option(
            envvar="MOORAGE_SERVICE_URL", help="NAME=URL of a service whose health to show. Repeatable."
        ),
    ] = None,
    token_file: Annotated[
        Path | None,
        typer.Option(
            envvar="MOORAGE_TOKEN_FILE",
            help="Holds the token that visitors need. Or set MOORAGE_CONSOLE_TOKEN.",
        ),
    ] = None,
    no_token: Annotated[
        bool,
        typer.Option(
            "--no-token",
            envvar="MOORAGE_NO_TOKEN",
            help="Listen off loopback without one: the network protects it.",
        ),
    ] = False,
    allowed_host: Annotated[
        list[str] | None,
        typer.Option(
            envvar="MOORAGE_ALLOWED_HOST",
            help="A DNS name under which to answer without a token, besides localhost. Repeatable.",
        ),
    ] = None,
    config: ConfigFile = None,
) -> Serve:
    """Serve the read-only web page, and the API behind explain and state."""
    from moorage_console.access import access_check, token_from_environment
    from moorage_console.service import serve

    token = _read_token(token_file) if token_file else token_from_environment()
    check = partial(access_check, token=token, no_token=no_token, allowed_hosts=_split(allowed_host))
    services = _split(service_url)
    from moorage.features.registry import load_config

    settings = load_config(config)
    return lambda address: serve(address, redis_url, services, check(address.host), settings)


def _split(flags: list[str] | None) -> list[str]:
    return [each for flag in flags or () for each in flag.split(",") if each]


def _read_token(file: Path) -> str:
    try:
        token = file.read_text("utf-8-sig").strip()
    except (OSError, UnicodeError) as error:
        raise UserError(f"--token-file: {error}") from None
    if not token:
        raise UserError(f"--token-file: {file} is empty")
    return token
