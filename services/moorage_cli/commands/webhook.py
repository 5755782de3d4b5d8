"""`moorage webhook`."""

from pathlib import Path
from typing import Annotated

import typer

from moorage_cli.commands.options import (
    Kubeconfig,
)
from moorage_cli.commands.running import Serve, add_service

PORT = 8727


def register(app: typer.Typer) -> None:
    add_service(app, "webhook", PORT, webhook)


def webhook(
    tls_cert_file: Annotated[
        Path,
        typer.Option(
            envvar="MOORAGE_TLS_CERT_FILE", help="The certificate, in PEM. Read again when it changes."
        ),
    ],
    tls_key_file: Annotated[Path, typer.Option(envvar="MOORAGE_TLS_KEY_FILE", help="Its private key.")],
    kubeconfig: Kubeconfig = None,
) -> Serve:
    """Gate new pods, and publish overcommitted allocatable. Needs no Redis."""
    from moorage_webhook.service import serve

    return lambda address: serve(address, kubeconfig, tls_cert_file, tls_key_file)
