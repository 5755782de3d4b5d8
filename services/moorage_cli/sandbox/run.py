"""Puts the whole sandbox together: the control plane, with Moorage wired into its scheduler."""

import json
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from moorage.features.registry import crd_files
from moorage.kube.manifests import read_manifests
from moorage_cli.sandbox.api_server import ApiServer, run_api_server
from moorage_cli.sandbox.client import Client, Object, connect
from moorage_cli.sandbox.control_loops import run_controller_manager, run_scheduler
from moorage_cli.sandbox.delay_proxy import DelayProxy
from moorage_cli.sandbox.kubelets import run_kubelets
from moorage_cli.sandbox.provisioner import run_provisioner
from moorage_cli.scheduler_config import SchedulerSettings
from moorage_cli.stack.plan import StackSettings
from moorage_cli.stack.run import Stack, run_stack

_READY_SECONDS = 120


@dataclass(frozen=True)
class SandboxSettings:
    scheduler: SchedulerSettings = field(default_factory=SchedulerSettings)
    config: Mapping[str, Any] = field(default_factory=dict)  # What Moorage's --config file holds.
    console_token: str = field(default="", repr=False)
    replicas: int = 2
    gates: bool = False  # Also register the webhook that gates pods.
    watch_delay: float = 0  # Seconds by which the API server's answers reach Moorage's watcher late.
    # Runs first, and returns a token by service. One that gets none has the administrator's.
    make_accounts: Callable[[ApiServer, Client], Awaitable[Mapping[str, str]]] | None = None


@dataclass(frozen=True)
class Sandbox:
    """A running sandbox. It starts with no nodes."""

    api_server: ApiServer
    client: Client
    moorage: Stack
    watch_proxy: DelayProxy


@asynccontextmanager
async def run_sandbox(directory: Path, settings: SandboxSettings) -> AsyncIterator[Sandbox]:
    """Run everything for the length of the block, keeping all files and logs in `directory`."""
    async with AsyncExitStack() as cleanup:
        start = cleanup.enter_async_context
        server = await start(run_api_server(directory))
        client = await start(connect(server))
        await install_crds(client)
        tokens = await settings.make_accounts(server, client) if settings.make_accounts else {}
        proxy = DelayProxy(server.port, settings.watch_delay)
        await start(proxy.serving())
        moorage = await start(run_stack(_stack_settings(server, proxy, settings, tokens)))
        await start(run_controller_manager(server))
        await start(run_scheduler(server, moorage.gateway_url, settings.scheduler))
        await start(run_kubelets(server))
        await start(run_provisioner(server, moorage.gateway_url))
        await moorage.wait_ready(_READY_SECONDS)
        yield Sandbox(server, client, moorage, proxy)


async def install_crds(client: Client, stand_ins: Iterable[Object] = ()) -> None:
    """Install every CRD that Moorage ships, and the stand-ins for other kinds. Wait until all are served."""
    shipped = (crd for file in crd_files(upstream=True) for crd in read_manifests(file))
    crds = {crd["spec"]["names"]["kind"]: crd for crd in (*stand_ins, *shipped)}
    await client.create_all(crds.values())
    for kind in crds:
        await client.wait_for_kind(kind)


def _stack_settings(
    server: ApiServer, proxy: DelayProxy, settings: SandboxSettings, tokens: Mapping[str, str]
) -> StackSettings:
    config = server.directory / "moorage.json"
    config.write_text(json.dumps(settings.config))
    flags = {}
    for service, port in {"watcher": proxy.port, "controller": server.port}.items():
        kubeconfig = server.directory / f"{service}.kubeconfig"
        server.write_kubeconfig(kubeconfig, port, tokens.get(service))
        flags[service] = [f"--kubeconfig={kubeconfig}"]
    return StackSettings(
        kubeconfig=server.kubeconfig,
        config=config,
        console_token=settings.console_token,
        register_webhook=settings.gates,
        replicas=settings.replicas,
        log_directory=server.directory,
        extra_flags=flags,
    )
