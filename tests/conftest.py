"""Real servers that any test may ask for."""

import os

import pytest

from moorage_cli.main import tune_process
from moorage_cli.processes import serving
from moorage_cli.redis_server import PrivateRedis
from moorage_cli.sandbox.api_server import run_api_server

# Container images often set this. Each process that a test starts would then spend seconds compiling.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
tune_process()


@pytest.fixture
async def redis_url(tmp_path_factory):
    """The URL of an empty redis-server that no other test uses."""
    redis = PrivateRedis(tmp_path_factory.mktemp("redis"))
    async with serving(await redis.command(), redis.is_ready):
        yield redis.url


@pytest.fixture(scope="session")
async def api_server(tmp_path_factory):
    """etcd and kube-apiserver alone, with no CRDs, shared by the whole run. See `.kubeconfig`."""
    async with run_api_server(tmp_path_factory.mktemp("api-server")) as server:
        yield server


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """`make test` runs in two processes. Tests that share a server stay in one, so that it starts once.

    The others go by directory. The unit tests are short and run last, so both processes end together.
    """
    for item in items:
        shared = next(
            (name for name in ("sandbox", "managed", "api_server") if name in item.fixturenames), None
        )
        item.add_marker(pytest.mark.xdist_group(shared or "-".join(item.path.parent.parts[-2:])))
