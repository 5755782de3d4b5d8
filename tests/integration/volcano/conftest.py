import pytest

from tests.running import run_on_files


@pytest.fixture(scope="package")
async def services(tmp_path_factory):
    async with run_on_files(tmp_path_factory.mktemp("stack"), replicas=2) as running:
        yield running


@pytest.fixture
async def moorage(services):
    yield services
    await services.forget_grants()
