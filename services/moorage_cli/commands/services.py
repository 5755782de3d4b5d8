"""One command per central service. Each imports its service only when it runs."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from moorage.errors import UserError
from moorage_cli.commands.options import (
    LOCAL_REDIS,
    LOOPBACK,
    PANEL,
    PORTS,
    ClusterFiles,
    ConfigFile,
    Drain,
    Format,
    Host,
    Kubeconfig,
    Level,
    LogFormat,
    LogLevel,
    Port,
    RedisUrl,
    SecretFile,
)
from moorage_cli.commands.running import runner

_WORKERS = {
    "filter": "Decide which nodes may take a pod, and take holds.",
    "prioritize": "Score nodes.",
    "queue-policy": "Vote on Volcano's jobs, queues and victims.",
}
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


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel=PANEL)(gateway)
    for kind, summary in _WORKERS.items():
        app.command(kind, help=summary, rich_help_panel=PANEL)(_worker(kind))
    for command in (watcher, controller):
        app.command(rich_help_panel=PANEL)(command)


def gateway(
    host: Host = LOOPBACK,
    port: Port = PORTS["gateway"],
    filter_url: FilterUrls = None,
    prioritize_url: PrioritizeUrls = None,
    queue_policy_url: QueuePolicyUrls = None,
    tls_cert_file: TlsCertFile = None,
    tls_key_file: TlsKeyFile = None,
    tls_client_ca_file: TlsClientCaFile = None,
    secret_file: SecretFile = None,
    drain: Drain = "0s",
    config: ConfigFile = None,
    log_level: LogLevel = Level.INFO,
    log_format: LogFormat = Format.AUTO,
) -> None:
    """Serve the schedulers' verbs, and route them to the workers."""
    from moorage.service.certificate import Certificate
    from moorage_gateway.service import serve

    tls = None
    if tls_cert_file and tls_key_file:
        tls = Certificate(tls_cert_file, tls_key_file, tls_client_ca_file)
    elif tls_cert_file or tls_key_file or tls_client_ca_file:
        raise UserError("TLS needs both --tls-cert-file and --tls-key-file")
    given = {"filter": filter_url, "prioritize": prioritize_url, "queue-policy": queue_policy_url}
    urls = {kind: _worker_urls(kind, each) for kind, each in given.items()}
    run = runner("gateway", host, port, config, log_level, log_format, drain=drain, secret_file=secret_file)
    run(lambda address, settings: serve(address, urls, settings, tls))


def _worker(kind: str) -> Callable[..., None]:
    def command(
        host: Host = LOOPBACK,
        port: Port = PORTS[kind],
        redis_url: RedisUrl = LOCAL_REDIS,
        secret_file: SecretFile = None,
        drain: Drain = "0s",
        config: ConfigFile = None,
        log_level: LogLevel = Level.INFO,
        log_format: LogFormat = Format.AUTO,
    ) -> None:
        service = import_module(f"moorage_{kind.replace('-', '_')}.service")
        run = runner(kind, host, port, config, log_level, log_format, drain=drain, secret_file=secret_file)
        run(lambda address, settings: service.serve(address, redis_url, settings))

    return command


def watcher(
    host: Host = LOOPBACK,
    port: Port = PORTS["watcher"],
    redis_url: RedisUrl = LOCAL_REDIS,
    kubeconfig: Kubeconfig = None,
    cluster: ClusterFiles = None,
    config: ConfigFile = None,
    log_level: LogLevel = Level.INFO,
    log_format: LogFormat = Format.AUTO,
) -> None:
    """Publish the cluster's state to Redis. One replica leads; the others stand by."""
    from moorage_watcher.service import serve

    run = runner("watcher", host, port, config, log_level, log_format)
    run(lambda address, settings: serve(address, redis_url, kubeconfig, cluster or (), settings))


def controller(
    host: Host = LOOPBACK,
    port: Port = PORTS["controller"],
    redis_url: RedisUrl = LOCAL_REDIS,
    kubeconfig: Kubeconfig = None,
    config: ConfigFile = None,
    log_level: LogLevel = Level.INFO,
    log_format: LogFormat = Format.AUTO,
) -> None:
    """Wake waiting pods, set deletion costs and status, and rebalance. One replica leads."""
    from moorage_controller.service import serve

    run = runner("controller", host, port, config, log_level, log_format)
    run(lambda address, settings: serve(address, redis_url, kubeconfig, settings))


def _worker_urls(kind: str, given: list[str] | None) -> list[str]:
    urls = [url for each in given or () for url in each.split(",") if url]
    return urls or [f"http://{LOOPBACK}:{PORTS[kind]}"]
