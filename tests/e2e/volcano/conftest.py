"""A real vc-scheduler in the shared sandbox, if VC_SCHEDULER names one."""

import os
import re
import shutil
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path

import pytest

from moorage_cli.installer.volcano_version import LATEST, parse_version
from moorage_cli.volcano_config import volcano_config
from tests.e2e.volcano.scheduler import prepare_for_volcano, run_volcano


@pytest.fixture(scope="session", autouse=True)
def vc_scheduler():
    named = os.environ.get("VC_SCHEDULER")
    if not named:
        pytest.skip("set VC_SCHEDULER to the path of a vc-scheduler, which conda-forge does not package")
    return shutil.which(named) or pytest.fail(f"VC_SCHEDULER: {named} is not a program")


@pytest.fixture(scope="session")
def version(vc_scheduler):
    """From VC_VERSION, or else from the program's name. A plain `go build` leaves no version in it."""
    in_name = re.search(r"v1\.\d+", Path(vc_scheduler).name)
    return parse_version(os.environ.get("VC_VERSION") or (in_name and in_name[0])) or LATEST


@pytest.fixture
async def volcano_kinds(sandbox, site):
    client = sandbox.client
    await prepare_for_volcano(client)
    yield
    await client.delete_all("PodGroup", site.namespace)
    await client.delete_all("QueuePolicy")
    await client.delete("Queue", "research")


@pytest.fixture
async def start_volcano(vc_scheduler, version, volcano_kinds, sandbox, site):
    """Call it once the test's objects exist, so that Volcano meets them all in one cycle."""
    async with AsyncExitStack() as cleanup:

        async def start(configure=None):
            configure = configure or partial(volcano_config, version=version)
            config, name = configure(sandbox.moorage.gateway_url), f"vc-scheduler-{site.namespace}"
            volcano = run_volcano(vc_scheduler, sandbox.api_server, config, name)
            processes.append(await cleanup.enter_async_context(volcano))

        processes = []
        yield start
        assert all(process.returncode is None for process in processes), "vc-scheduler crashed"
