"""`moorage up`."""

from typing import Annotated

import typer

from moorage_cli.commands import console
from moorage_cli.commands.options import (
    PORTS,
    ClusterFiles,
    ConfigFile,
    Format,
    Kubeconfig,
    LogFormat,
    LogLevel,
    Verbosity,
)


def register(app: typer.Typer) -> None:
    app.command()(up)


def up(
    kubeconfig: Kubeconfig = None,
    cluster: ClusterFiles = None,
    port: Annotated[
        int, typer.Option(envvar="MOORAGE_PORT", min=1, max=65535, help="The gateway's port, on loopback.")
    ] = PORTS["gateway"],
    console_port: Annotated[
        int | None,
        typer.Option(
            envvar="MOORAGE_CONSOLE_PORT",
            min=1,
            max=65535,
            help="The console's port.",
            show_default="8714, or a free one if that is taken",
        ),
    ] = None,
    replicas: Annotated[
        int, typer.Option(envvar="MOORAGE_REPLICAS", min=1, max=64, help="Processes of each worker.")
    ] = 1,
    redis_url: Annotated[
        str | None, typer.Option(envvar="MOORAGE_REDIS_URL", help="Use this Redis instead of a private one.")
    ] = None,
    register_webhook: Annotated[
        bool,
        typer.Option(
            "--register-webhook",
            envvar="MOORAGE_REGISTER_WEBHOOK",
            help="Also gate pods, for enforceAt: Admission. The API server must run on this machine.",
        ),
    ] = False,
    config: ConfigFile = None,
    log_level: LogLevel = Verbosity.INFO,
    log_format: LogFormat = Format.AUTO,
) -> None:
    """Run all of Moorage on this machine, restarting any part that dies."""
    from moorage_cli.ports import usual_or_free
    from moorage_cli.stack.plan import StackSettings
    from moorage_cli.stack.up import run_up
    from moorage_console.access import token_from_environment

    run_up(
        StackSettings(
            kubeconfig=kubeconfig,
            cluster=cluster or (),
            config=config,
            redis_url=redis_url,
            console_token=token_from_environment(),
            register_webhook=register_webhook,
            replicas=replicas,
            log_level=log_level,
            log_format=log_format,
            ports={"gateway": port, "console": console_port or usual_or_free(console.PORT, avoid=port)},
        )
    )
