"""A real vc-scheduler in the shared sandbox, if VC_SCHEDULER names one."""

import os
import shutil
from contextlib import AsyncExitStack
from functools import partial

import pytest

from moorage_cli.volcano_config import volcano_config
from tests.e2e.volcano.scheduler import prepare_for_volcano, run_volcano, version_of


@pytest.fixture(scope="session", autouse=True)
def vc_scheduler():
    named = os.environ.get("VC_SCHEDULER")
    if not named:
        pytest.skip("set VC_SCHEDULER to the path of a vc-scheduler, which conda-forge does not package")
    return shutil.which(named) or pytest.fail(f"VC_SCHEDULER: {named} is not a program")


@pytest.fixture
async def volcano_kinds(sandbox, site):
    client = sandbox.client
    await prepare_for_volcano(client)
    yield
    await client.delete_all("PodGroup", site.namespace)
    await client.delete_all("QueuePolicy")
    await client.delete("Queue", "research")


@pytest.fixture
async def start_volcano(vc_scheduler, volcano_kinds, sandbox, site):
    """Call it once the test's objects exist, so that Volcano meets them all in one cycle."""
    async with AsyncExitStack() as cleanup:

        async def start(configure=None):
            configure = configure or partial(volcano_config, version=version_of(vc_scheduler))
            config, name = configure(sandbox.moorage.gateway_url), f"vc-scheduler-{site.namespace}"
            volcano = run_volcano(vc_scheduler, sandbox.api_server, config, name)
            processes.append(await cleanup.enter_async_context(volcano))

        processes = []
        yield start
        assert all(process.returncode is None for process in processes), "vc-scheduler crashed"
