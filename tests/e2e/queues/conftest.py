"""A cluster with both paths: a kube-scheduler that calls Moorage, and a stock one behind the gate."""

import itertools
from contextlib import AsyncExitStack

import pytest

from moorage_cli.sandbox.control_loops import run_stock_scheduler
from moorage_cli.sandbox.run import SandboxSettings, run_sandbox
from tests.e2e.queues.team import STOCK, Team
from tests.e2e.site import open_site
from tests.queues import PATHS

_numbers = itertools.count(1)


@pytest.fixture(scope="package")
async def both_paths(tmp_path_factory):
    settings = SandboxSettings(config={"queues": {"startTimeout": "4s"}}, gates=True)
    async with AsyncExitStack() as cleanup:
        started = await cleanup.enter_async_context(run_sandbox(tmp_path_factory.mktemp("queues"), settings))
        await cleanup.enter_async_context(run_stock_scheduler(started.api_server, STOCK))
        yield started


@pytest.fixture(params=PATHS)
async def team(both_paths, request):
    directory = both_paths.api_server.directory
    print(f"The logs of every component are in {directory}")
    async with open_site(both_paths.client, f"team-{next(_numbers)}") as site:
        yield Team(site, request.param, both_paths)
        await site.client.delete_all("QueuePolicy")
    for log in (*directory.glob("controller*.log"), *directory.glob("queue-policy*.log")):
        assert "Traceback" not in log.read_text()
