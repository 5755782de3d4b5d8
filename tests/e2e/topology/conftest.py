import pytest


@pytest.fixture(autouse=True)
async def _clear_cluster_wide_objects(site):
    yield
    for kind in ("CustomNodeResource", "NodeResourceTopology", "NodeOvercommitConfig"):
        await site.client.delete_all(kind)
