"""An installed Moorage works away from the checkout."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from moorage_cli.ports import free_port
from tests.e2e.commands import CHECKOUT, launch, offered_nodes


def uv(*arguments):
    # In the checkout, whose pyproject.toml tells uv to trust the system's certificates.
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *arguments], cwd=CHECKOUT, check=True)


def built_wheel(directory):
    uv("build", "--wheel", "--out-dir", directory)
    (wheel,) = directory.glob("*.whl")
    return wheel


def git_url(directory):
    """Installs the last commit, not the working tree."""
    if not (CHECKOUT / ".git").exists():
        pytest.skip("this copy of the source is not a git repository")
    return f"git+{CHECKOUT.as_uri()}"


@pytest.fixture(params=[built_wheel, git_url])
def installed(request, tmp_path) -> Path:
    """The `moorage` command of a new environment that holds nothing but Moorage and what it asks for."""
    source, environment = request.param(tmp_path / "dist"), tmp_path / "environment"
    uv("venv", "--python", sys.executable, environment)
    uv("pip", "install", "--python", environment, "--constraints", "requirements.lock", source)
    return environment / "bin/moorage"


async def test_up_and_demo_run_from_an_install(installed, tmp_path):
    flags = "--cluster", CHECKOUT / "examples/cluster.yaml", "--port", str(free_port())
    async with launch(tmp_path, "up", *flags, program=installed) as up:
        gateway = await up.printed(r"Gateway +(\S+)\n")

        assert await offered_nodes(gateway) == ["spot-1", "spot-2"]
        assert str(installed) in up.child("filter").cmdline()

    async with launch(tmp_path, "demo", program=installed) as demo:
        assert await demo.process.wait() == 0, demo.output
        assert re.search(r"zone-a +100 .*\n +zone-b +60 .*\n +zone-c +40 ", demo.output)
