"""`moorage doctor`."""

from pathlib import Path
from typing import Annotated

import typer

from moorage_cli.commands.options import LOOPBACK, PORTS, ConfigFile, GatewayCaFile, GatewayName, Kubeconfig
from moorage_cli.commands.viewing import Output

_URL = f"http://{LOOPBACK}:{PORTS['gateway']}"


def register(app: typer.Typer) -> None:
    app.command()(doctor)


def doctor(
    url: Annotated[
        list[str] | None,
        typer.Option(envvar="MOORAGE_URL", help="The gateway. Repeat for each replica.", show_default=_URL),
    ] = None,
    tls_ca_file: GatewayCaFile = None,
    tls_server_name: GatewayName = None,
    kubeconfig: Kubeconfig = None,
    scheduler_config: Annotated[
        Path | None, typer.Option(help="The file that kube-scheduler was given as --config.")
    ] = None,
    config: ConfigFile = None,
    output: Annotated[Output, typer.Option("--output", "-o", help="The report's format.")] = Output.TEXT,
) -> None:
    """Find what is misconfigured, and say how to fix it. Changes nothing. Exits with 1 on an error."""
    from moorage_cli.doctor.gateway import Trust
    from moorage_cli.doctor.run import run_doctor

    urls, trust = url or [_URL], Trust.of(tls_ca_file, tls_server_name)
    raise typer.Exit(
        run_doctor(urls, kubeconfig, scheduler_config, config, trust, as_json=output is Output.JSON)
    )
