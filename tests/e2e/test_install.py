"""An install from git works away from the checkout. The demo's test runs from a wheel."""

import subprocess
from asyncio import to_thread

import pytest

from moorage_cli.ports import free_port
from tests.e2e.commands import CHECKOUT, launch, offered_nodes
from tests.e2e.installing import install


@pytest.mark.skipif(
    not (CHECKOUT / ".git").exists(), reason="this copy of the source is not a git repository"
)
async def test_the_last_commit_installs_with_its_data_and_runs(tmp_path):
    installed = install(f"git+{CHECKOUT.as_uri()}", tmp_path / "environment")
    (example,) = tmp_path.glob("environment/lib/*/site-packages/moorage_cli/data/examples/cluster.yaml")

    async with launch(
        tmp_path, "up", "--cluster", example, "--port", str(free_port()), program=installed
    ) as up:
        gateway = await up.printed(r"Gateway +(\S+)\n")

        assert await offered_nodes(gateway) == ["spot-1", "spot-2"]
        assert str(installed) in up.child("filter").cmdline()
    crds = await to_thread(
        subprocess.check_output, [installed, "crds", "--upstream"], cwd=tmp_path, text=True
    )
    assert "spreadpolicies.moorage.dev" in crds
    assert "nodegroups.group.kubeedge.io" in crds
