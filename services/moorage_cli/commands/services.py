"""One command per central service. Each imports its service only when it runs."""

from collections.abc import Callable
from importlib import import_module
from typing import Annotated

import typer

from moorage_cli.commands.gateway import gateway
from moorage_cli.commands.options import (
    LOCAL_REDIS,
    PORTS,
    ClusterFiles,
    ConfigFile,
    Kubeconfig,
    RedisUrl,
    Without,
)
from moorage_cli.commands.running import Serve, add_service

_WORKERS = {
    "filter": "Decide which nodes may take a pod, and take holds.",
    "prioritize": "Score nodes.",
    "queue-policy": "Vote on Volcano's jobs, queues and victims.",
}


def register(app: typer.Typer) -> None:
    add_service(app, "gateway", PORTS["gateway"], gateway, takes_calls=True)
    for kind, summary in _WORKERS.items():
        add_service(app, kind, PORTS[kind], _worker(kind), takes_calls=True, help=summary)
    add_service(app, "watcher", PORTS["watcher"], watcher)
    add_service(app, "controller", PORTS["controller"], controller)


def _worker(kind: str) -> Callable[..., Serve]:
    def command(
        redis_url: RedisUrl = LOCAL_REDIS,
        config: ConfigFile = None,
    ) -> Serve:
        service = import_module(f"moorage_{kind.replace('-', '_')}.service")
        from moorage.features.registry import load_config

        settings = load_config(config)
        return lambda address: service.serve(address, redis_url, settings)

    return command


def watcher(
    redis_url: RedisUrl = LOCAL_REDIS,
    kubeconfig: Kubeconfig = None,
    cluster: ClusterFiles = None,
    config: ConfigFile = None,
) -> Serve:
    """Publish the cluster's state to Redis. One replica leads; the others stand by."""
    from moorage.features.registry import load_config
    from moorage_watcher.service import serve

    settings = load_config(config)
    return lambda address: serve(address, redis_url, kubeconfig, cluster or (), settings)


def controller(
    redis_url: RedisUrl = LOCAL_REDIS,
    kubeconfig: Kubeconfig = None,
    config: ConfigFile = None,
    webhook_configuration: Annotated[
        str | None,
        typer.Option(
            envvar="MOORAGE_WEBHOOK_CONFIGURATION",
            help="The MutatingWebhookConfiguration in which to register the pods that are to be gated.",
        ),
    ] = None,
    without: Without = None,
) -> Serve:
    """Pin gated pods, wake waiting ones, set deletion costs and status. One replica leads."""
    from moorage.features.registry import load_config
    from moorage_controller.service import serve

    settings = load_config(config)
    return lambda address: serve(
        address, redis_url, kubeconfig, settings, webhook_configuration, without or ()
    )
