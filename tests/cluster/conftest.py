"""One cluster serves these tests, one after the other. Each installs a release and leaves none."""

import asyncio
import itertools
import os
from contextlib import suppress

import pytest

from moorage_cli.sandbox.client import connect
from moorage_cli.sandbox.kubelets import run_kubelets
from tests.cluster.kubeadm import run_cluster
from tests.cluster.release import Release
from tests.e2e.builders import GROUP, manifest
from tests.e2e.site import Site
from tests.kubelet.isolate import CGROUP_VARIABLE

_numbers = itertools.count(1)


@pytest.fixture(scope="package")
async def server(tmp_path_factory):
    if CGROUP_VARIABLE not in os.environ:
        pytest.skip("run it with `make test-cluster`")
    async with run_cluster(tmp_path_factory.mktemp("cluster")) as server:
        yield server


@pytest.fixture
async def release(server):
    async with connect(server) as client:
        release = Release(server, client)
        yield release
        await release.save_logs()
        await release.remove()


@pytest.fixture
async def site(server, release):
    """50 made-up nodes in two groups. Moorage's own pods run on the real one."""
    site = Site(release.client, f"site-{next(_numbers)}")
    await site.client.create(manifest("v1", "Namespace", site.namespace))
    await site.add_nodes(a=25, b=25)
    following = asyncio.create_task(site.history.follow(site.client.watch("Pod", site.namespace)))
    async with run_kubelets(server, site.namespace):
        yield site
    following.cancel()
    with suppress(asyncio.CancelledError):
        await following
    await site.client.delete("Namespace", site.namespace)
    await site.client.delete_all("Node", labels=GROUP)
