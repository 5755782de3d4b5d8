"""`moorage webhook`."""

from pathlib import Path
from typing import Annotated

import typer

from moorage_cli.commands.options import (
    LOOPBACK,
    PANEL,
    Format,
    Host,
    Kubeconfig,
    LogFormat,
    LogLevel,
    Port,
    Verbosity,
)
from moorage_cli.commands.running import runner

PORT = 8727


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel=PANEL)(webhook)


def webhook(
    tls_cert_file: Annotated[
        Path,
        typer.Option(
            envvar="MOORAGE_TLS_CERT_FILE", help="The certificate, in PEM. Read again when it changes."
        ),
    ],
    tls_key_file: Annotated[Path, typer.Option(envvar="MOORAGE_TLS_KEY_FILE", help="Its private key.")],
    host: Host = LOOPBACK,
    port: Port = PORT,
    kubeconfig: Kubeconfig = None,
    log_level: LogLevel = Verbosity.INFO,
    log_format: LogFormat = Format.AUTO,
) -> None:
    """Publish overcommitted allocatable as node statuses are written. Needs no Redis."""
    from moorage_webhook.service import serve

    run = runner("webhook", host, port, log_level, log_format)
    run(lambda address: serve(address, kubeconfig, tls_cert_file, tls_key_file))
