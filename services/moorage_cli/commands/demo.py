"""`moorage demo`."""

from typing import Annotated

import typer


def register(app: typer.Typer) -> None:
    app.command()(demo)


def demo(
    keep: Annotated[
        bool, typer.Option("--keep", help="Afterwards, leave the sandbox running until Ctrl-C.")
    ] = False,
) -> None:
    """Run the examples through a real kube-scheduler in a sandbox, and show where the pods went."""
    from moorage_cli.demo.run import run_demo

    raise typer.Exit(run_demo(keep=keep))
