"""`moorage scheduler-config`."""

import re
import sys
from enum import StrEnum
from typing import Annotated
from urllib.parse import urlsplit

import typer

from moorage.errors import UserError
from moorage_cli.commands.options import GatewayName
from moorage_cli.installer.volcano_version import LATEST, parse_version
from moorage_cli.scheduler_config import SchedulerSettings, check_tls_flags, kube_scheduler_config
from moorage_cli.volcano_config import volcano_config
from moorage_cli.volcano_secret import masked, read_secret, with_secret

_DNS_NAME = re.compile(r"[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?")


class SchedulerKind(StrEnum):
    KUBE_SCHEDULER = "kube-scheduler"
    VOLCANO = "volcano"


def register(app: typer.Typer) -> None:
    app.command()(scheduler_config)


def _check_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url
    except ValueError as error:
        raise typer.BadParameter(masked(f"{url!r}: {error}")) from error
    raise typer.BadParameter(f"{masked(url)!r} is not a URL such as http://127.0.0.1:8713")


def _check_name(name: str) -> str:
    if not _DNS_NAME.fullmatch(name):
        raise typer.BadParameter(f"{name!r} must consist of lower-case letters, digits, '-' and '.'")
    return name


def scheduler_config(
    scheduler: Annotated[
        SchedulerKind, typer.Argument(help="The scheduler to configure.")
    ] = SchedulerKind.KUBE_SCHEDULER,
    url: Annotated[
        str, typer.Option(callback=_check_url, help="Where the scheduler reaches Moorage's gateway.")
    ] = "http://127.0.0.1:8713",
    kubeconfig: Annotated[
        str | None,
        typer.Option(
            help="The scheduler's own kubeconfig, as it sees the path. Under kubeadm: "
            "/etc/kubernetes/scheduler.conf. Leave it out for a scheduler that uses a service account."
        ),
    ] = None,
    scheduler_name: Annotated[
        str, typer.Option(callback=_check_name, help="The schedulerName that pods ask for.")
    ] = SchedulerSettings.name,
    ignorable: Annotated[
        bool, typer.Option(help="While Moorage is down, place pods unchecked. Otherwise every pod waits.")
    ] = SchedulerSettings.ignorable,
    sampling: Annotated[
        bool, typer.Option(help="Let the scheduler offer Moorage only a sample of a large cluster's nodes.")
    ] = SchedulerSettings.sampling,
    weight: Annotated[
        int, typer.Option(min=1, help="The weight of Moorage's scores. Node affinity has 2.")
    ] = SchedulerSettings.weight,
    managed_resource: Annotated[
        list[str] | None,
        typer.Option(
            help="Volcano v1.13+: ask Moorage only about pods that request this resource. Repeatable."
        ),
    ] = None,
    volcano_version: Annotated[
        str | None, typer.Option(help="Such as 1.9. The default suits v1.11 and later.")
    ] = None,
    tls_ca_file: Annotated[
        str | None, typer.Option(help="Who signed the gateway's certificate, as the scheduler sees the path.")
    ] = None,
    tls_cert_file: Annotated[str | None, typer.Option(help="The scheduler's client certificate.")] = None,
    tls_key_file: Annotated[str | None, typer.Option(help="Its private key.")] = None,
    tls_server_name: GatewayName = None,
) -> None:
    """Print a scheduler's configuration, set up to call Moorage.

    Volcano's URL gets the secret in MOORAGE_VOLCANO_SECRET, if that is set.
    """
    from ruamel.yaml import YAML

    settings = SchedulerSettings(name=scheduler_name, ignorable=ignorable, sampling=sampling, weight=weight)
    given = {
        "caFile": tls_ca_file,
        "certFile": tls_cert_file,
        "keyFile": tls_key_file,
        "serverName": tls_server_name,
    }
    tls = {key: value for key, value in given.items() if value}
    if scheduler is SchedulerKind.KUBE_SCHEDULER:
        if managed_resource:
            raise UserError("--managed-resource is only for volcano")
        if volcano_version:
            raise UserError("--volcano-version is only for volcano")
        if tls:
            check_tls_flags(url, tls_ca_file, tls_cert_file, tls_key_file)
        YAML().dump(kube_scheduler_config(url, kubeconfig, settings, tls), sys.stdout)
    elif kubeconfig or tls or settings != SchedulerSettings(ignorable=ignorable):
        raise UserError("for volcano only --url, --ignorable, --managed-resource and --volcano-version apply")
    else:
        config = volcano_config(
            with_secret(url, read_secret()),
            ignorable=ignorable,
            managed_resources=managed_resource or (),
            version=parse_version(volcano_version) or LATEST,
        )
        if not volcano_version:
            print("# For Volcano v1.11 and later. For an earlier one, print it with --volcano-version.")
        YAML().dump(config, sys.stdout)
