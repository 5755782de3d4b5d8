import pytest

from moorage_cli.sandbox.usage import run_made_up_usage


@pytest.fixture(autouse=True)
async def _clear_cluster_wide_objects(site):
    yield
    for kind in ("LoadPolicy", "PlacementRule"):
        await site.client.delete_all(kind)


@pytest.fixture
async def usage(sandbox):
    async with run_made_up_usage(sandbox.api_server, sandbox.client) as usage:
        yield usage
