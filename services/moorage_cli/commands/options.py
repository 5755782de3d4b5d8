"""The flags that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from moorage.cluster.duration import Duration
from moorage.errors import UserError

LOOPBACK = "127.0.0.1"
LOCAL_REDIS = "redis://127.0.0.1:6379"
PORTS = {
    "gateway": 8713,
    "filter": 8721,
    "prioritize": 8722,
    "queue-policy": 8723,
    "watcher": 8724,
    "controller": 8725,
}


class Verbosity(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


class Format(StrEnum):
    AUTO = "auto"
    JSON = "json"
    CONSOLE = "console"


class OptionalWorker(StrEnum):
    PRIORITIZE = "prioritize"
    QUEUE_POLICY = "queue-policy"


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
    Verbosity, typer.Option(envvar="MOORAGE_LOG_LEVEL", case_sensitive=False, help="What to log.")
]
LogFormat = Annotated[
    Format,
    typer.Option(envvar="MOORAGE_LOG_FORMAT", help="auto is console on a terminal, and json elsewhere."),
]
SecretFile = Annotated[
    Path | None,
    typer.Option(
        envvar="MOORAGE_SECRET_FILE", help="The secret that gateway and workers share. Or set MOORAGE_SECRET."
    ),
]
Drain = Annotated[
    str, typer.Option(envvar="MOORAGE_DRAIN", help="After SIGTERM, fail readiness but serve for this long.")
]
Without = Annotated[
    list[OptionalWorker] | None,
    typer.Option(envvar="MOORAGE_WITHOUT", help="A worker that this installation does not run."),
]
GatewayCaFile = Annotated[Path | None, typer.Option(help="Who signed the gateway's certificate.")]
GatewayName = Annotated[
    str | None, typer.Option(help="The name in the gateway's certificate, if it is not the URL's.")
]


def seconds(flag: str, duration: str) -> float:
    try:
        return Duration.parse(duration)
    except ValueError as error:
        raise UserError(f"{flag}: {error}") from None
