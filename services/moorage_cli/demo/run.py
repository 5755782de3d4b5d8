"""Starts the sandbox and plays the scenes."""

import asyncio
import shlex
import sysconfig
from pathlib import Path

from rich.console import Console

from moorage_cli.binaries import KUBERNETES_VERSION, find_program
from moorage_cli.demo.cluster import NODES
from moorage_cli.demo.scenes import SCENES
from moorage_cli.demo.stage import DemoStage
from moorage_cli.sandbox.run import Sandbox, SandboxSettings, run_sandbox
from moorage_cli.sandbox.usage import run_made_up_usage
from moorage_cli.sandbox.webhook import run_webhook
from moorage_cli.signals import run_until_signal
from moorage_cli.workspace import workspace
from moorage_console.access import token_from_environment

CONFIG = {"load": {"interval": "1s"}, "overcommit": {"measured": True}}


def run_demo(*, keep: bool) -> int:
    """Return the exit code: a signal is the normal end of a kept sandbox, but cuts the scenes short."""
    finished = asyncio.Event()
    with workspace("demo") as directory:
        signal_number = run_until_signal(_play(directory, finished, keep=keep))
    return 128 + signal_number if signal_number and not finished.is_set() else 0


async def _play(directory: Path, finished: asyncio.Event, *, keep: bool) -> None:
    console = Console(highlight=False, markup=False, emoji=False)
    kubectl = await find_program("kubectl") if keep else None
    console.print(f"Starting Kubernetes {KUBERNETES_VERSION}, Redis and Moorage on this machine ...")
    settings = SandboxSettings(config=CONFIG, console_token=token_from_environment(), gates=True)
    async with (
        run_sandbox(directory, settings) as sandbox,
        run_webhook(sandbox.api_server, sandbox.client),
        run_made_up_usage(sandbox.api_server, sandbox.client) as usage,
    ):
        await sandbox.client.create_all(NODES)
        console.print(f"The control plane is real. Its {len(NODES)} nodes and their metrics are made up.")
        for number, scene in enumerate(SCENES, start=1):
            console.print(f"\n{number}. {scene.TITLE}", style="bold")
            await scene.play(DemoStage(sandbox.client, console, usage))
        console.print("\nEvery scene ended as it should.", style="bold green")
        finished.set()
        if kubectl:
            console.print(_directions(sandbox, kubectl, await find_program("redis-server")), soft_wrap=True)
            await asyncio.Event().wait()


def _directions(sandbox: Sandbox, kubectl: Path, redis: Path) -> str:
    folders = [sysconfig.get_path("scripts"), str(kubectl.parent), str(redis.parent)]
    return f"""
The sandbox stays up until Ctrl-C.
  Gateway  {sandbox.moorage.gateway_url}
  Console  {sandbox.moorage.urls["console"]}
  Redis    {sandbox.moorage.redis_url}
  Logs     {sandbox.api_server.directory}

In another terminal:
  export KUBECONFIG={shlex.quote(str(sandbox.api_server.kubeconfig))}
  export PATH={shlex.quote(":".join(folders))}:"$PATH"
  export MOORAGE_URL={sandbox.moorage.gateway_url} MOORAGE_CONSOLE_URL={sandbox.moorage.urls["console"]}
  export MOORAGE_REDIS_URL={sandbox.moorage.redis_url}
  kubectl get spreadpolicies
  moorage state"""
