import pytest

from tests.running import run_on_files


@pytest.fixture(scope="package")
async def moorage(tmp_path_factory):
    async with run_on_files(tmp_path_factory.mktemp("stack"), log_level="info") as running:
        yield running
