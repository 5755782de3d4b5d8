"""The gateway's command."""

from pathlib import Path
from typing import Annotated

import typer

from moorage.errors import UserError
from moorage_cli.commands.options import (
    LOOPBACK,
    PORTS,
    ConfigFile,
    Without,
)
from moorage_cli.commands.running import Serve

_REPLICAS = "Repeat for each replica, or say dns+http://NAME:PORT for every address of a name."

FilterUrls = Annotated[list[str] | None, typer.Option(envvar="MOORAGE_FILTER_URL", help=_REPLICAS)]
PrioritizeUrls = Annotated[list[str] | None, typer.Option(envvar="MOORAGE_PRIORITIZE_URL", help=_REPLICAS)]
QueuePolicyUrls = Annotated[list[str] | None, typer.Option(envvar="MOORAGE_QUEUE_POLICY_URL", help=_REPLICAS)]
TlsCertFile = Annotated[
    Path | None,
    typer.Option(envvar="MOORAGE_TLS_CERT_FILE", help="Serve HTTPS. Read again when it changes."),
]
TlsKeyFile = Annotated[Path | None, typer.Option(envvar="MOORAGE_TLS_KEY_FILE", help="Its private key.")]
TlsClientCaFile = Annotated[
    Path | None,
    typer.Option(envvar="MOORAGE_TLS_CLIENT_CA_FILE", help="Serve only clients that this authority signed."),
]
VolcanoPort = Annotated[
    int | None,
    typer.Option(
        envvar="MOORAGE_VOLCANO_PORT",
        min=0,
        max=65535,
        help="Also serve Volcano's verbs here, in plain HTTP, to callers with MOORAGE_VOLCANO_SECRET.",
    ),
]
OpenLocalPort = Annotated[
    int | None,
    typer.Option(
        envvar="MOORAGE_OPEN_LOCAL_PORT",
        min=0,
        max=65535,
        help="Also serve open-local's two routes here, in plain HTTP, to any caller.",
    ),
]
UpstreamUrl = Annotated[
    str | None,
    typer.Option(
        envvar="MOORAGE_UPSTREAM_URL",
        help="Run as a relay beside kube-scheduler: forward its calls to this gateway, not to workers.",
    ),
]
UpstreamCaFile = Annotated[
    Path | None, typer.Option(envvar="MOORAGE_UPSTREAM_CA_FILE", help="The authority of its certificate.")
]
UpstreamCertFile = Annotated[
    Path | None, typer.Option(envvar="MOORAGE_UPSTREAM_CERT_FILE", help="The client certificate to show it.")
]
UpstreamKeyFile = Annotated[
    Path | None, typer.Option(envvar="MOORAGE_UPSTREAM_KEY_FILE", help="That certificate's private key.")
]
UpstreamServerName = Annotated[
    str | None, typer.Option(envvar="MOORAGE_UPSTREAM_SERVER_NAME", help="The name in its certificate.")
]


def gateway(
    filter_url: FilterUrls = None,
    prioritize_url: PrioritizeUrls = None,
    queue_policy_url: QueuePolicyUrls = None,
    without: Without = None,
    tls_cert_file: TlsCertFile = None,
    tls_key_file: TlsKeyFile = None,
    tls_client_ca_file: TlsClientCaFile = None,
    volcano_port: VolcanoPort = None,
    open_local_port: OpenLocalPort = None,
    upstream_url: UpstreamUrl = None,
    upstream_ca_file: UpstreamCaFile = None,
    upstream_cert_file: UpstreamCertFile = None,
    upstream_key_file: UpstreamKeyFile = None,
    upstream_server_name: UpstreamServerName = None,
    config: ConfigFile = None,
) -> Serve:
    """Serve the schedulers' verbs, and route them to the workers."""
    from moorage.service.certificate import Certificate
    from moorage.service.settings import Settings, read_settings
    from moorage_gateway.access import Access
    from moorage_gateway.service import relay, serve
    from moorage_gateway.upstream import Upstream

    tls = None
    if tls_cert_file and tls_key_file:
        tls = Certificate(tls_cert_file, tls_key_file, tls_client_ca_file)
    elif tls_cert_file or tls_key_file or tls_client_ca_file:
        raise UserError("TLS needs both --tls-cert-file and --tls-key-file")
    access = Access(tls, volcano_port, open_local_port)
    given = {"filter": filter_url, "prioritize": prioritize_url, "queue-policy": queue_policy_url}
    credentials = (upstream_ca_file, upstream_cert_file, upstream_key_file, upstream_server_name)
    settings = read_settings(config, Settings)
    if upstream_url:
        if any(given.values()) or (volcano_port, open_local_port) != (None, None):
            raise UserError("with --upstream-url the gateway serves only kube-scheduler, and calls no worker")
        upstream = Upstream(upstream_url, *credentials)
        return lambda address: relay(address, upstream, settings, access)
    if any(credentials):
        raise UserError("the other --upstream flags need --upstream-url")
    urls = {kind: [] if kind in (without or ()) else _worker_urls(kind, each) for kind, each in given.items()}
    return lambda address: serve(address, urls, settings, access)


def _worker_urls(kind: str, given: list[str] | None) -> list[str]:
    urls = [url for each in given or () for url in each.split(",") if url]
    return urls or [f"http://{LOOPBACK}:{PORTS[kind]}"]
