"""`moorage install`."""

from importlib.metadata import version
from pathlib import Path, PurePosixPath
from typing import Annotated

import typer

from moorage.errors import UserError
from moorage_cli.commands.options import ConfigFile, GatewayCaFile, GatewayName, Kubeconfig, seconds
from moorage_cli.installer.volcano_managers import IfManaged
from moorage_cli.scheduler_config import RELAY_PORT, SchedulerSettings
from moorage_cli.volcano_secret import read_secret

KUBERNETES_DIR = Path("/etc/kubernetes")
TIMEOUT = "2m"
VOLCANO_NAMESPACE = "volcano-system"
VOLCANO_CONFIGMAP = "volcano-scheduler-configmap"
VOLCANO_KEY = "volcano-scheduler.conf"

Url = Annotated[str, typer.Option(help="Where the scheduler reaches Moorage's gateway.")]
Ignorable = Annotated[bool, typer.Option(help="While Moorage is down, place pods unchecked, past any limit.")]
KubernetesDir = Annotated[Path, typer.Option(help="The directory that holds manifests/.")]
HostDir = Annotated[
    Path | None, typer.Option(help="What the node calls --kubernetes-dir, if that is a mount or a copy.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Print the diff, and change nothing.")]
Wait = Annotated[bool, typer.Option(help="Check the gateway and the scheduler's health, and roll back.")]
Timeout = Annotated[str, typer.Option(help="For each wait.")]
Namespace = Annotated[str, typer.Option(help="Volcano's namespace.")]
ConfigMap = Annotated[str, typer.Option(help="The ConfigMap of Volcano's scheduler.")]
Key = Annotated[str, typer.Option(help="The file in that ConfigMap.")]


def register(app: typer.Typer) -> None:
    group = typer.Typer(help="Wire Moorage into a scheduler.")
    group.command()(static_pod)
    group.command()(volcano)
    group.command()(watchdog)
    app.add_typer(group, name="install")


def static_pod(
    url: Url,
    kubernetes_dir: KubernetesDir = KUBERNETES_DIR,
    host_dir: HostDir = None,
    ignorable: Ignorable = SchedulerSettings.ignorable,
    image: Annotated[
        str | None,
        typer.Option(help="Moorage's image, for the relay and the watchdog.", show_default="moorage:VERSION"),
    ] = None,
    relay_port: Annotated[
        int, typer.Option(min=1, max=65535, help="The relay's port on this node's loopback.")
    ] = RELAY_PORT,
    config: ConfigFile = None,
    weight: Annotated[
        int, typer.Option(min=1, max=10_000, help="The weight of Moorage's scores. Node affinity has 2.")
    ] = SchedulerSettings.weight,
    replace_open_local: Annotated[
        bool, typer.Option("--replace-open-local", help="Remove the entry of open-local's extender.")
    ] = False,
    pin_address: Annotated[
        bool, typer.Option("--pin-address", help="Resolve the URL's name now, and write its address.")
    ] = False,
    kubernetes_version: Annotated[
        str | None, typer.Option(help="The scheduler's version, if its image's tag does not say.")
    ] = None,
    tls_ca_file: GatewayCaFile = None,
    tls_cert_file: Annotated[Path | None, typer.Option(help="The scheduler's client certificate.")] = None,
    tls_key_file: Annotated[Path | None, typer.Option(help="Its private key.")] = None,
    tls_server_name: GatewayName = None,
    watchdog: Annotated[
        bool,
        typer.Option(help="Keep a pod on this node that wires Moorage in again after `kubeadm upgrade`."),
    ] = True,
    while_service: Annotated[
        str,
        typer.Option(metavar="NAME", help="The watchdog uninstalls once this Service of Moorage's is gone."),
    ] = "",
    follow_service: Annotated[
        str, typer.Option(metavar="NAME", help="The watchdog keeps --url at this Service's address.")
    ] = "",
    follow_secret: Annotated[
        str, typer.Option(metavar="NAME", help="The watchdog renews the certificates from this Secret.")
    ] = "",
    dry_run: DryRun = False,
    wait: Wait = True,
    timeout: Timeout = TIMEOUT,
) -> None:
    """Add Moorage to the kube-scheduler of this control-plane node.

    Unless it is --ignorable, the scheduler calls a relay on loopback, which still passes Moorage's own pods
    while Moorage is down. MOORAGE_NAMESPACE says where those run.
    """
    from moorage.features.registry import load_config
    from moorage_cli.installer.gateway import Gateway
    from moorage_cli.installer.relay import RelayPod
    from moorage_cli.installer.run import Run, run_to_the_end
    from moorage_cli.installer.static_pod import install
    from moorage_cli.installer.watchdog_pod import Watchdog
    from moorage_cli.installer.wiring import Wiring

    gateway = Gateway(url, tls_ca_file, tls_cert_file, tls_key_file, tls_server_name)
    settings = SchedulerSettings(ignorable=ignorable, weight=weight)
    relay = RelayPod(
        f"moorage:{version('moorage')}" if image is None else image, relay_port, load_config(config)
    )
    # An ignorable scheduler needs no image on the node, so the default one may not be there.
    is_watched = watchdog and (image is not None or not ignorable)
    watcher = Watchdog(relay.image, while_service, follow_service, follow_secret) if is_watched else None
    wiring = Wiring(
        gateway, settings, None if ignorable else relay, replace_open_local, kubernetes_version, watcher
    )
    run = Run(dry_run, wait, seconds("--timeout", timeout))
    run_to_the_end(install(kubernetes_dir, on_host(host_dir), wiring, run, pin_address=pin_address))


def volcano(
    url: Url,
    namespace: Namespace = VOLCANO_NAMESPACE,
    configmap: ConfigMap = VOLCANO_CONFIGMAP,
    key: Key = VOLCANO_KEY,
    kubeconfig: Kubeconfig = None,
    ignorable: Ignorable = SchedulerSettings.ignorable,
    replace: Annotated[bool, typer.Option("--replace", help="Take the place of another extender.")] = False,
    volcano_version: Annotated[
        str | None, typer.Option(help="Such as 1.9. By default it is read from the scheduler's image tag.")
    ] = None,
    if_managed: Annotated[
        IfManaged,
        typer.Option(
            help="If Helm, Argo CD or Flux owns the ConfigMap. All but edit print the values to set there."
        ),
    ] = IfManaged.FAIL,
    print_values: Annotated[
        bool,
        typer.Option(
            "--print-values", help="Print values for Volcano's chart, with the secret, and change nothing."
        ),
    ] = False,
    watch: Annotated[
        bool,
        typer.Option(
            "--watch", help="Install nothing now, but put an earlier install back whenever it is lost."
        ),
    ] = False,
    dry_run: DryRun = False,
    wait: Annotated[bool, typer.Option(help="Wait until the gateway is ready.")] = True,
    timeout: Timeout = TIMEOUT,
) -> None:
    """Add Moorage to the ConfigMap of Volcano's scheduler, with the secret in MOORAGE_VOLCANO_SECRET."""
    from moorage_cli.installer.gateway import Gateway
    from moorage_cli.installer.run import Run, run_to_the_end
    from moorage_cli.installer.volcano import Choices, install, keep_installed, show_values
    from moorage_cli.installer.volcano_config_map import Target
    from moorage_cli.installer.volcano_version import parse_version

    if url.startswith("https:"):
        raise UserError("--url: Volcano's extender plugin has no TLS settings, so it needs http://")
    target, run = (
        Target(kubeconfig, namespace, configmap, key),
        Run(dry_run, wait, seconds("--timeout", timeout)),
    )
    gateway = Gateway(url, volcano_secret=read_secret())
    choices = Choices(ignorable, replace, parse_version(volcano_version), if_managed)
    if print_values:
        run_to_the_end(show_values(target, gateway, choices))
    else:
        run_to_the_end((keep_installed if watch else install)(target, gateway, run, choices))


def watchdog(kubernetes_dir: KubernetesDir = KUBERNETES_DIR, timeout: Timeout = TIMEOUT) -> None:
    """Keep this node's scheduler as `install static-pod` left it. That command runs this as a static pod."""
    from moorage_cli.installer.run import Run, run_to_the_end
    from moorage_cli.installer.watchdog import NodeWatchdog

    run_to_the_end(NodeWatchdog(kubernetes_dir, Run(False, True, seconds("--timeout", timeout))).run())


def on_host(directory: Path | None) -> PurePosixPath | None:
    if directory and not directory.is_absolute():
        raise UserError(f"--host-dir: {directory} is not an absolute path")
    return PurePosixPath(directory) if directory else None
