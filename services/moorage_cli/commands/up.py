"""`moorage up`."""

from pathlib import Path
from typing import Annotated, Literal

import typer


def register(app: typer.Typer) -> None:
    app.command()(up)


def up(
    kubeconfig: Annotated[
        Path | None, typer.Option(envvar="MOORAGE_KUBECONFIG", help="The cluster to serve.")
    ] = None,
    cluster: Annotated[
        list[Path] | None,
        typer.Option(
            envvar="MOORAGE_CLUSTER",
            help="Read the cluster from these YAML or JSON files instead, and follow their changes.",
        ),
    ] = None,
    port: Annotated[
        int, typer.Option(envvar="MOORAGE_PORT", min=1, max=65535, help="The gateway's port, on loopback.")
    ] = 8713,
    replicas: Annotated[
        int, typer.Option(envvar="MOORAGE_REPLICAS", min=1, max=64, help="Processes of each worker.")
    ] = 1,
    redis_url: Annotated[
        str | None, typer.Option(envvar="MOORAGE_REDIS_URL", help="Use this Redis instead of a private one.")
    ] = None,
    config: Annotated[
        Path | None, typer.Option(envvar="MOORAGE_CONFIG", help="A YAML file of settings.")
    ] = None,
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"],
        typer.Option(envvar="MOORAGE_LOG_LEVEL", case_sensitive=False, help="The least that is logged."),
    ] = "info",
    log_format: Annotated[
        Literal["auto", "json", "console"],
        typer.Option(envvar="MOORAGE_LOG_FORMAT", help="auto is console on a terminal, otherwise json."),
    ] = "auto",
) -> None:
    """Run all of Moorage on this machine, restarting any part that dies."""
    from moorage_cli.stack.plan import StackSettings
    from moorage_cli.stack.up import run_up

    run_up(
        StackSettings(
            kubeconfig=kubeconfig,
            cluster=cluster or (),
            config=config,
            redis_url=redis_url,
            replicas=replicas,
            log_level=log_level,
            log_format=log_format,
            ports={"gateway": port},
        )
    )
