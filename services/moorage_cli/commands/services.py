"""One command per service. Each imports its service only when it runs."""

from collections.abc import Callable, Coroutine
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from moorage.errors import UserError
from moorage.model.duration import Duration

if TYPE_CHECKING:
    from moorage.config import Config
    from moorage.service.server import Address

PANEL = "Single services"
LOOPBACK = "127.0.0.1"
_REPLICAS = "Repeat for each replica, or say dns+http://NAME:PORT for every address of a name."
LOCAL_REDIS = "redis://127.0.0.1:6379"
PORTS = {
    "gateway": 8713,
    "filter": 8721,
    "prioritize": 8722,
    "queue-policy": 8723,
    "watcher": 8724,
    "controller": 8725,
}


class Level(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


class Format(StrEnum):
    AUTO = "auto"
    JSON = "json"
    CONSOLE = "console"


Host = Annotated[str, typer.Option(envvar="MOORAGE_HOST", help="The address to listen on.")]
Port = Annotated[int, typer.Option(envvar="MOORAGE_PORT", min=0, max=65535, help="The port to listen on.")]
RedisUrl = Annotated[
    str, typer.Option(envvar="MOORAGE_REDIS_URL", help="Give a URL with a password through the variable.")
]
ConfigFile = Annotated[Path | None, typer.Option(envvar="MOORAGE_CONFIG", help="Settings, in YAML.")]
Kubeconfig = Annotated[
    Path | None,
    typer.Option(
        envvar="MOORAGE_KUBECONFIG", help="Default: the pod's service account, else what kubectl uses."
    ),
]
ClusterFiles = Annotated[
    list[Path] | None,
    typer.Option(envvar="MOORAGE_CLUSTER", help="Read objects from these files in place of an API server."),
]
LogLevel = Annotated[
    Level, typer.Option(envvar="MOORAGE_LOG_LEVEL", case_sensitive=False, help="What to log.")
]
LogFormat = Annotated[
    Format,
    typer.Option(envvar="MOORAGE_LOG_FORMAT", help="auto is console on a terminal, and json elsewhere."),
]
FilterUrls = Annotated[list[str] | None, typer.Option(envvar="MOORAGE_FILTER_URL", help=_REPLICAS)]
PrioritizeUrls = Annotated[list[str] | None, typer.Option(envvar="MOORAGE_PRIORITIZE_URL", help=_REPLICAS)]
QueuePolicyUrls = Annotated[list[str] | None, typer.Option(envvar="MOORAGE_QUEUE_POLICY_URL", help=_REPLICAS)]
SecretFile = Annotated[
    Path | None,
    typer.Option(
        envvar="MOORAGE_SECRET_FILE", help="The secret that gateway and workers share. Or set MOORAGE_SECRET."
    ),
]
Drain = Annotated[
    str, typer.Option(envvar="MOORAGE_DRAIN", help="After SIGTERM, fail readiness but serve for this long.")
]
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
    for command in (gateway, filter_, prioritize, queue_policy, watcher, controller):
        app.command(command.__name__.rstrip("_").replace("_", "-"), rich_help_panel=PANEL)(command)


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


def filter_(
    host: Host = LOOPBACK,
    port: Port = PORTS["filter"],
    redis_url: RedisUrl = LOCAL_REDIS,
    secret_file: SecretFile = None,
    drain: Drain = "0s",
    config: ConfigFile = None,
    log_level: LogLevel = Level.INFO,
    log_format: LogFormat = Format.AUTO,
) -> None:
    """Decide which nodes may take a pod, and take holds."""
    from moorage_filter.service import serve

    run = runner("filter", host, port, config, log_level, log_format, drain=drain, secret_file=secret_file)
    run(lambda address, settings: serve(address, redis_url, settings))


def prioritize(
    host: Host = LOOPBACK,
    port: Port = PORTS["prioritize"],
    redis_url: RedisUrl = LOCAL_REDIS,
    secret_file: SecretFile = None,
    drain: Drain = "0s",
    config: ConfigFile = None,
    log_level: LogLevel = Level.INFO,
    log_format: LogFormat = Format.AUTO,
) -> None:
    """Score nodes."""
    from moorage_prioritize.service import serve

    run = runner(
        "prioritize", host, port, config, log_level, log_format, drain=drain, secret_file=secret_file
    )
    run(lambda address, settings: serve(address, redis_url, settings))


def queue_policy(
    host: Host = LOOPBACK,
    port: Port = PORTS["queue-policy"],
    redis_url: RedisUrl = LOCAL_REDIS,
    secret_file: SecretFile = None,
    drain: Drain = "0s",
    config: ConfigFile = None,
    log_level: LogLevel = Level.INFO,
    log_format: LogFormat = Format.AUTO,
) -> None:
    """Vote on Volcano's jobs, queues and victims."""
    from moorage_queue_policy.service import serve

    run = runner(
        "queue-policy", host, port, config, log_level, log_format, drain=drain, secret_file=secret_file
    )
    run(lambda address, settings: serve(address, redis_url, settings))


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


Serve = Callable[["Address", "Config"], Coroutine[Any, Any, None]]


def runner(
    service: str,
    host: str,
    port: int,
    config: Path | None,
    level: Level,
    log_format: Format,
    *,
    drain: str = "0s",
    secret_file: Path | None = None,
) -> Callable[[Serve], None]:
    import uvloop

    from moorage.config import load_config
    from moorage.service.logs import configure_logging
    from moorage.service.secret import SharedSecret
    from moorage.service.server import Address

    settings = load_config(config)
    address = Address(host, port, seconds("--drain", drain), SharedSecret.load(secret_file))
    configure_logging(service, level, log_format)
    return lambda serve: uvloop.run(serve(address, settings))


def seconds(flag: str, duration: str) -> float:
    try:
        return Duration.parse(duration)
    except ValueError as error:
        raise UserError(f"{flag}: {error}") from None


def _worker_urls(kind: str, given: list[str] | None) -> list[str]:
    urls = [url for each in given or () for url in each.split(",") if url]
    return urls or [f"http://{LOOPBACK}:{PORTS[kind]}"]
