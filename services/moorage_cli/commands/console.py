"""`moorage console`."""

from pathlib import Path
from typing import Annotated

import typer

from moorage.errors import UserError
from moorage_cli.commands.options import (
    LOCAL_REDIS,
    LOOPBACK,
    PANEL,
    ConfigFile,
    Format,
    Host,
    LogFormat,
    LogLevel,
    Port,
    RedisUrl,
    Verbosity,
)
from moorage_cli.commands.running import runner

PORT = 8714


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel=PANEL)(console)


def console(
    host: Host = LOOPBACK,
    port: Port = PORT,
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
    log_level: LogLevel = Verbosity.INFO,
    log_format: LogFormat = Format.AUTO,
) -> None:
    """Serve the read-only web page, and the API behind explain and state."""
    from moorage_console.access import access_check, token_from_environment
    from moorage_console.service import serve

    token = _read_token(token_file) if token_file else token_from_environment()
    check = access_check(host, token, no_token=no_token, allowed_hosts=_split(allowed_host))
    services = _split(service_url)
    from moorage.features.registry import load_config

    settings = load_config(config)
    run = runner("console", host, port, log_level, log_format)
    run(lambda address: serve(address, redis_url, services, check, settings))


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
