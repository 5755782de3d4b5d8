"""`moorage crds`."""

from typing import Annotated

import typer


def register(app: typer.Typer) -> None:
    app.command()(crds)


def crds(
    upstream: Annotated[
        bool,
        typer.Option(
            "--upstream",
            help="Add the kinds of other projects that Moorage reads, for a cluster that lacks them.",
        ),
    ] = False,
) -> None:
    """Print Moorage's CustomResourceDefinitions, for `kubectl apply -f -`."""
    from moorage.features.registry import crd_files

    print("---\n".join(file.read_text() for file in crd_files(upstream=upstream)), end="")
