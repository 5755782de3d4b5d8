"""A cluster as a managed service has it: a kube-scheduler with no extender, and Moorage's webhook."""

import json
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from moorage_cli.sandbox.api_server import ApiServer, run_api_server
from moorage_cli.sandbox.client import Client, connect
from moorage_cli.sandbox.control_loops import run_controller_manager, run_stock_scheduler
from moorage_cli.sandbox.kubelets import run_kubelets
from moorage_cli.sandbox.run import install_crds
from moorage_cli.stack.plan import StackSettings
from moorage_cli.stack.run import Stack, run_stack


@dataclass
class Managed:
    api_server: ApiServer
    client: Client
    moorage: Stack


@asynccontextmanager
async def run_managed(directory, config):
    async with AsyncExitStack() as cleanup:
        start = cleanup.enter_async_context
        server = await start(run_api_server(directory))
        client = await start(connect(server))
        await install_crds(client)
        file = directory / "moorage.json"
        file.write_text(json.dumps(config))
        settings = StackSettings(
            kubeconfig=server.kubeconfig, config=file, register_webhook=True, log_directory=directory
        )
        moorage = await start(run_stack(settings))
        await start(run_controller_manager(server))
        await start(run_stock_scheduler(server))
        await start(run_kubelets(server))
        await moorage.wait_ready(120)
        yield Managed(server, client, moorage)
