"""`moorage validate`."""

from pathlib import Path
from typing import Annotated

import typer

from moorage_cli.commands.viewing import Output, OutputFormat


def register(app: typer.Typer) -> None:
    app.command()(validate)


def validate(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="Manifests, settings files, directories, or - for stdin."),
    ],
    output: OutputFormat = Output.TEXT,
) -> None:
    """Check policies and settings, with no cluster. Exits with 1 on any fault."""
    from moorage_cli.validate.run import run_validate

    raise typer.Exit(run_validate(files, as_json=output is Output.JSON))
