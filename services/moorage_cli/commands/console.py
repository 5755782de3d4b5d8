"""`moorage console`."""

import os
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
    Level,
    LogFormat,
    LogLevel,
    Port,
    RedisUrl,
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
    config: ConfigFile = None,
    log_level: LogLevel = Level.INFO,
    log_format: LogFormat = Format.AUTO,
) -> None:
    """Serve the read-only web page, and the API behind explain and state."""
    from moorage_console.access import access_check
    from moorage_console.service import serve

    check = access_check(host, _token(token_file), no_token=no_token)
    services = [each for flag in service_url or () for each in flag.split(",") if each]
    run = runner("console", host, port, config, log_level, log_format)
    run(lambda address, settings: serve(address, redis_url, services, check, settings))


def _token(file: Path | None) -> str:
    if file is None:
        return os.environ.get("MOORAGE_CONSOLE_TOKEN", "").strip()
    try:
        token = file.read_text("utf-8-sig").strip()
    except (OSError, UnicodeError) as error:
        raise UserError(f"--token-file: {error}") from None
    if not token:
        raise UserError(f"--token-file: {file} is empty")
    return token
