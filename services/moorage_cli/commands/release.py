"""`moorage release`."""

from typing import Annotated

import typer

from moorage_cli.commands.options import Kubeconfig


def register(app: typer.Typer) -> None:
    app.command()(release)


def release(
    kubeconfig: Kubeconfig = None,
    unregister: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="First delete this MutatingWebhookConfiguration, so no more are gated."
        ),
    ] = None,
) -> None:
    """Lift Moorage's scheduling gate from every pod, past any limit. Needs no service and no Redis."""
    from moorage_cli.installer.run import run_to_the_end
    from moorage_cli.release import run_release

    run_to_the_end(run_release(kubeconfig, unregister))
