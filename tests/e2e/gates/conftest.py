"""A cluster as a managed service has it: a kube-scheduler with no extender, and Moorage's webhook."""

import itertools
import json
from contextlib import AsyncExitStack
from dataclasses import dataclass

import pytest

from moorage_cli.sandbox.api_server import ApiServer, run_api_server
from moorage_cli.sandbox.client import Client, connect
from moorage_cli.sandbox.control_loops import run_controller_manager, run_stock_scheduler
from moorage_cli.sandbox.kubelets import run_kubelets
from moorage_cli.sandbox.run import install_crds
from moorage_cli.stack.plan import StackSettings
from moorage_cli.stack.run import Stack, run_stack
from tests.e2e.site import open_site

_site_numbers = itertools.count(1)


@dataclass
class Managed:
    api_server: ApiServer
    client: Client
    moorage: Stack


@pytest.fixture(scope="package")
async def managed(tmp_path_factory):
    directory = tmp_path_factory.mktemp("managed")
    async with AsyncExitStack() as cleanup:
        start = cleanup.enter_async_context
        server = await start(run_api_server(directory))
        client = await start(connect(server))
        await install_crds(client)
        config = directory / "moorage.json"
        config.write_text(
            json.dumps({"spread": {"rebalanceInterval": "1s"}, "admission": {"deadline": "8s"}})
        )
        settings = StackSettings(
            kubeconfig=server.kubeconfig, config=config, register_webhook=True, log_directory=directory
        )
        moorage = await start(run_stack(settings))
        await start(run_controller_manager(server))
        await start(run_stock_scheduler(server))
        await start(run_kubelets(server))
        await moorage.wait_ready(120)
        yield Managed(server, client, moorage)


@pytest.fixture
async def site(managed):
    print(f"The logs of every component are in {managed.api_server.directory}")
    async with open_site(managed.client, f"gated-{next(_site_numbers)}") as site:
        yield site
    await managed.client.delete_all("ClusterSpreadPolicy")
    assert "Traceback" not in (managed.api_server.directory / "controller.log").read_text()
