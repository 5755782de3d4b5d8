"""The fixtures of the tests of gates."""

import itertools

import pytest

from tests.e2e.gates.managed import run_managed
from tests.e2e.site import open_site

_site_numbers = itertools.count(1)


@pytest.fixture(scope="package")
async def managed(tmp_path_factory):
    async with run_managed(
        tmp_path_factory.mktemp("managed"), {"spread": {"rebalanceInterval": "1s"}}
    ) as started:
        yield started


@pytest.fixture
async def site(managed):
    print(f"The logs of every component are in {managed.api_server.directory}")
    async with open_site(managed.client, f"gated-{next(_site_numbers)}") as site:
        yield site
    await managed.client.delete_all("ClusterSpreadPolicy")
    assert "Traceback" not in (managed.api_server.directory / "controller.log").read_text()
