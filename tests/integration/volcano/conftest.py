import pytest

from tests.running import run_on_files
from tests.volcano import node_info, task
from tests.world import pod_manifest


@pytest.fixture(scope="package")
async def services(tmp_path_factory):
    async with run_on_files(tmp_path_factory.mktemp("stack"), replicas=2) as running:
        yield running


@pytest.fixture
async def moorage(services):
    yield services
    # The gateway answers for its last task a little longer, and the next test's may be the same.
    await services.ask(
        "/predicate?dryRun=true", {"task": task(pod_manifest("other")), "node": node_info("n")}
    )
    await services.forget_grants()
