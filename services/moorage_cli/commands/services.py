"""One command per central service. Each imports its service only when it runs."""

from collections.abc import Callable
from importlib import import_module

import typer

from moorage_cli.commands.gateway import gateway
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
    LogFormat,
    LogLevel,
    Port,
    RedisUrl,
    SecretFile,
    Verbosity,
)
from moorage_cli.commands.running import runner

_WORKERS = {
    "filter": "Decide which nodes may take a pod, and take holds.",
    "prioritize": "Score nodes.",
    "queue-policy": "Vote on Volcano's jobs, queues and victims.",
}


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel=PANEL)(gateway)
    for kind, summary in _WORKERS.items():
        app.command(kind, help=summary, rich_help_panel=PANEL)(_worker(kind))
    for command in (watcher, controller):
        app.command(rich_help_panel=PANEL)(command)


def _worker(kind: str) -> Callable[..., None]:
    def command(
        host: Host = LOOPBACK,
        port: Port = PORTS[kind],
        redis_url: RedisUrl = LOCAL_REDIS,
        secret_file: SecretFile = None,
        drain: Drain = "0s",
        config: ConfigFile = None,
        log_level: LogLevel = Verbosity.INFO,
        log_format: LogFormat = Format.AUTO,
    ) -> None:
        service = import_module(f"moorage_{kind.replace('-', '_')}.service")
        from moorage.features.registry import load_config

        settings = load_config(config)
        run = runner(kind, host, port, log_level, log_format, drain=drain, secret_file=secret_file)
        run(lambda address: service.serve(address, redis_url, settings))

    return command


def watcher(
    host: Host = LOOPBACK,
    port: Port = PORTS["watcher"],
    redis_url: RedisUrl = LOCAL_REDIS,
    kubeconfig: Kubeconfig = None,
    cluster: ClusterFiles = None,
    config: ConfigFile = None,
    log_level: LogLevel = Verbosity.INFO,
    log_format: LogFormat = Format.AUTO,
) -> None:
    """Publish the cluster's state to Redis. One replica leads; the others stand by."""
    from moorage.features.registry import load_config
    from moorage_watcher.service import serve

    settings = load_config(config)
    run = runner("watcher", host, port, log_level, log_format)
    run(lambda address: serve(address, redis_url, kubeconfig, cluster or (), settings))


def controller(
    host: Host = LOOPBACK,
    port: Port = PORTS["controller"],
    redis_url: RedisUrl = LOCAL_REDIS,
    kubeconfig: Kubeconfig = None,
    config: ConfigFile = None,
    log_level: LogLevel = Verbosity.INFO,
    log_format: LogFormat = Format.AUTO,
) -> None:
    """Wake waiting pods, set deletion costs and status, and rebalance. One replica leads."""
    from moorage.features.registry import load_config
    from moorage_controller.service import serve

    settings = load_config(config)
    run = runner("controller", host, port, log_level, log_format)
    run(lambda address: serve(address, redis_url, kubeconfig, settings))
