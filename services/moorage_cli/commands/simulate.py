"""`moorage simulate`."""

from pathlib import Path
from typing import Annotated

import typer

from moorage.errors import UserError
from moorage_cli.commands.options import ConfigFile, seconds
from moorage_cli.commands.viewing import Output


def register(app: typer.Typer) -> None:
    app.command()(simulate)


def simulate(
    cluster: Annotated[list[Path], typer.Option(help="The dump: files as `kubectl get` prints them.")],
    apply: Annotated[list[Path], typer.Option(help="The change: files for `kubectl apply`.")],
    config: ConfigFile = None,
    scheduler_name: Annotated[
        list[str] | None,
        typer.Option(help="Run a kube-scheduler that calls Moorage under this name. Repeatable."),
    ] = None,
    stock_scheduler: Annotated[
        list[str] | None, typer.Option(help="Run one without the extender under this name. Repeatable.")
    ] = None,
    timeout: Annotated[str, typer.Option(help="How long the pods get to settle, after start-up.")] = "2m",
    output: Annotated[Output, typer.Option("--output", "-o", help="The report's format.")] = Output.TEXT,
) -> None:
    """Try a change on a dump of your cluster, in a sandbox. Exits with 1 if it would leave pods Pending."""
    from moorage.printable import printable
    from moorage_cli.simulate.run import run_simulation
    from moorage_cli.simulate.scenario import read_scenario

    overflow_after = seconds("--timeout", f"{timeout}s" if timeout.isdecimal() else timeout)
    if overflow_after <= 0:
        raise UserError("--timeout must be above zero")
    try:
        scenario = read_scenario(cluster, apply, config, scheduler_name or (), stock_scheduler or ())
        raise typer.Exit(run_simulation(scenario, overflow_after, as_json=output is Output.JSON))
    except UserError as error:  # It quotes the files.
        raise UserError(printable(str(error))) from None
