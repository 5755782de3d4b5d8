"""Lists the processes that make up the stack, and the command line of each."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from moorage_cli.ports import LOOPBACK, free_port
from moorage_cli.processes import Command
from moorage_console.access import TOKEN_VARIABLE

_GRACE_SECONDS = 10


@dataclass(frozen=True)
class StackSettings:
    """The flags of `moorage up`, and a few more that the sandbox needs."""

    kubeconfig: Path | None = None
    cluster: Sequence[Path] = ()
    config: Path | None = None
    redis_url: str | None = None  # None starts a private Redis.
    console_token: str = field(default="", repr=False)  # Without one, any user of the machine may look.
    register_webhook: bool = False
    replicas: int = 1
    log_level: str = "info"
    log_format: str = "auto"
    log_directory: Path | None = None  # None shares our own output.
    ports: Mapping[str, int] = field(default_factory=dict)  # By service. The others get a free port.
    extra_flags: Mapping[str, Sequence[str]] = field(default_factory=dict)  # By service. They come last.


@dataclass(frozen=True)
class Service:
    """One `moorage NAME` command."""

    name: str
    flags: Callable[[StackSettings, Sequence["PlannedProcess"]], Iterator[str]] | None = None
    is_worker: bool = False  # Replicated, and called by the gateway.
    needs_api_server: bool = False


@dataclass(frozen=True)
class PlannedProcess:
    """One process of a service. It keeps its port when it is restarted."""

    service: Service
    name: str
    port: int

    @property
    def url(self) -> str:
        return f"{'https' if self.service is WEBHOOK else 'http'}://{LOOPBACK}:{self.port}"


def _worker_urls(settings: StackSettings, replicas: Sequence[PlannedProcess]) -> Iterator[str]:
    return (
        f"--{replica.service.name}-url={replica.url}" for replica in replicas if replica.service.is_worker
    )


def _service_urls(settings: StackSettings, replicas: Sequence[PlannedProcess]) -> Iterator[str]:
    return (
        f"--service-url={replica.name}={replica.url}"
        for replica in replicas
        if replica.name not in ("console", "webhook")
    )


def _cluster_source(settings: StackSettings, replicas: Sequence[PlannedProcess]) -> Iterator[str]:
    if settings.kubeconfig:
        yield f"--kubeconfig={settings.kubeconfig}"
    yield from (f"--cluster={file}" for file in settings.cluster)


WEBHOOK = Service("webhook", _cluster_source)
SERVICES = (
    Service("gateway", _worker_urls),
    Service("filter", is_worker=True),
    Service("prioritize", is_worker=True),
    Service("queue-policy", is_worker=True),
    Service("watcher", _cluster_source),
    Service("controller", _cluster_source, needs_api_server=True),
    Service("console", _service_urls),
)


def plan_replicas(settings: StackSettings) -> list[PlannedProcess]:
    replicas = []
    for service in (*SERVICES, *([WEBHOOK] if settings.register_webhook else [])):
        if service.needs_api_server and settings.cluster:
            continue
        count = settings.replicas if service.is_worker else 1
        for number in range(1, count + 1):
            name = f"{service.name}-{number}" if count > 1 else service.name
            port = settings.ports.get(service.name) or free_port(*settings.ports.values())
            replicas.append(PlannedProcess(service, name, port))
    return replicas


def command_for(
    replica: PlannedProcess, settings: StackSettings, replicas: Sequence[PlannedProcess], redis_url: str
) -> Command:
    service = replica.service
    flags = [
        f"--host={LOOPBACK}",
        f"--port={replica.port}",
        f"--log-level={settings.log_level}",
        f"--log-format={settings.log_format}",
        *([f"--config={settings.config}"] if settings.config and service is not WEBHOOK else []),
        *(service.flags(settings, replicas) if service.flags else []),
        *settings.extra_flags.get(service.name, []),
    ]
    return Command(
        replica.name,
        [*_moorage_command(), service.name, *flags],
        _environment(redis_url)
        | ({TOKEN_VARIABLE: settings.console_token} if service.name == "console" else {}),
        log=settings.log_directory / f"{replica.name}.log" if settings.log_directory else None,
        grace_seconds=_GRACE_SECONDS,
    )


def _moorage_command() -> list[str]:
    """Prefer the installed script, so that `ps` shows `moorage filter`."""
    script = Path(sys.executable).with_name("moorage")
    # -P keeps files in the working directory from shadowing our imports.
    return [sys.executable, str(script)] if script.exists() else [sys.executable, "-P", "-m", "moorage_cli"]


def _environment(redis_url: str) -> dict[str, str]:
    # Our own MOORAGE_* variables are in the settings already, and would mean other things to a child.
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("MOORAGE_") or name == "MOORAGE_NAMESPACE"
    }
    # Not a flag: it can hold a password, and any user can read a command line.
    environment["MOORAGE_REDIS_URL"] = redis_url
    unproxied = environment.get("no_proxy") or environment.get("NO_PROXY")
    if unproxied != "*":
        environment["no_proxy"] = environment["NO_PROXY"] = ",".join(filter(None, [unproxied, LOOPBACK]))
    return environment
