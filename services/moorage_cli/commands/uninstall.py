"""`moorage uninstall`."""

from contextlib import nullcontext, suppress
from typing import Annotated

import typer

from moorage_cli.commands import install
from moorage_cli.commands.options import Kubeconfig, seconds


def register(app: typer.Typer) -> None:
    group = typer.Typer(help="Take Moorage out of a scheduler.")
    group.command()(static_pod)
    group.command()(volcano)
    group.command()(check)
    app.add_typer(group, name="uninstall")


def static_pod(
    kubernetes_dir: install.KubernetesDir = install.KUBERNETES_DIR,
    host_dir: install.HostDir = None,
    dry_run: install.DryRun = False,
    wait: Annotated[bool, typer.Option(help="Check the scheduler's health, and roll back.")] = True,
    timeout: install.Timeout = install.TIMEOUT,
) -> None:
    """Remove Moorage from the kube-scheduler of this control-plane node."""
    from moorage_cli.installer.run import Run, run_to_the_end
    from moorage_cli.installer.static_pod import uninstall

    run = Run(dry_run, wait, seconds("--timeout", timeout))
    run_to_the_end(uninstall(kubernetes_dir, install.on_host(host_dir), run))


def volcano(
    namespace: install.Namespace = install.VOLCANO_NAMESPACE,
    configmap: install.ConfigMap = install.VOLCANO_CONFIGMAP,
    key: install.Key = install.VOLCANO_KEY,
    kubeconfig: Kubeconfig = None,
    url: Annotated[
        str, typer.Option(help="Fail if entries that the installer did not write still call this.")
    ] = "",
    ignore_not_found: Annotated[
        bool, typer.Option("--ignore-not-found", help="Succeed if Volcano's ConfigMap is gone.")
    ] = False,
    dry_run: install.DryRun = False,
    wait: Annotated[bool, typer.Option(help="Makes no difference: there is nothing to wait for.")] = True,
) -> None:
    """Remove Moorage from the ConfigMap of Volcano's scheduler."""
    from moorage_cli.installer.run import Run, run_to_the_end
    from moorage_cli.installer.volcano import uninstall
    from moorage_cli.installer.volcano_config_map import NoConfigMapError, Target

    with suppress(NoConfigMapError) if ignore_not_found else nullcontext():
        run_to_the_end(uninstall(Target(kubeconfig, namespace, configmap, key), Run(dry_run, wait, 0), url))


def check(
    kubeconfig: Kubeconfig = None,
    timeout: Annotated[
        str, typer.Option(help="How long to wait for nodes that are on their way back.")
    ] = "0s",
) -> None:
    """Exit with 1 while a node is overcommitted, and so still needs the webhook. Changes nothing."""
    from moorage_cli.installer.run import run_to_the_end
    from moorage_cli.overcommit_guard import require_real_sizes

    run_to_the_end(require_real_sizes(kubeconfig, seconds("--timeout", timeout)))
