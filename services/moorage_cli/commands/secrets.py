"""`moorage secrets`."""

from typing import Annotated

import typer

from moorage_cli.commands.options import Kubeconfig, seconds


def register(app: typer.Typer) -> None:
    app.command()(secrets)


def secrets(
    namespace: Annotated[
        str, typer.Option(envvar="MOORAGE_NAMESPACE", help="The release's.")
    ] = "moorage-system",
    configmap: Annotated[str, typer.Option(help="The chart's list of Secrets.")] = "moorage-secrets",
    kubeconfig: Kubeconfig = None,
    timeout: Annotated[str, typer.Option(help="How long to wait for the release's objects.")] = "2m",
) -> None:
    """Make the chart's missing Secrets, and renew its certificates when they are due. The chart runs this."""
    from moorage_cli.installer.run import run_to_the_end
    from moorage_cli.secrets.run import keep_secrets

    run_to_the_end(keep_secrets(kubeconfig, namespace, configmap, seconds("--timeout", timeout)))
