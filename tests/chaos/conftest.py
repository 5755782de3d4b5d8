import pytest

from tests.chaos.rig.rig import run_rig


@pytest.fixture(scope="package")
async def rig(tmp_path_factory):
    directory = tmp_path_factory.mktemp("chaos")
    print(f"The logs of every component are in {directory}")
    async with run_rig(directory) as rig:
        yield rig
