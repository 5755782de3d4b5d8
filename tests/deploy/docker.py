"""A Docker engine inside the namespaces of `tests.kubelet.isolate`."""

import asyncio
import json
import os
import shutil
import sys
from contextlib import asynccontextmanager
from functools import partial

import pytest

from moorage_cli.processes import Command, serving
from moorage_cli.sandbox.api_server import answers
from tests.deploy.images import CHECKOUT, WHEELS, with_python
from tests.kubelet.isolate import CGROUP_VARIABLE, NODE_IP
from tests.kubelet.node import SOCKET, run_containerd

WHEELS_PORT = 8000


class Engine:
    def __init__(self, directory):
        self.directory = directory
        # Nothing of the user's own Docker settings, which could lead to another engine.
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(directory),
            "DOCKER_HOST": f"unix://{directory}/docker.sock",
            "DOCKER_BUILDKIT": "0",  # BuildKit needs a plugin that Debian 12 lacks.
        }

    async def shell(self, script, *arguments, check=True, **variables):
        """Run a script in the checkout. Return its output, or None if it may fail and does."""
        process = await asyncio.create_subprocess_exec(
            *("sh", "-ec", script, "sh", *arguments),
            cwd=CHECKOUT,
            env=self.environment | variables,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
        )
        output, errors = (each.decode() for each in await process.communicate())
        assert not (check and process.returncode), f"{script} {arguments}:\n{output}\n{errors}"
        return None if process.returncode else output

    async def add_image(self, name, root):
        await self.shell(
            'tar -C "$1" -c . | docker import -c "ENV PATH=/usr/local/bin:/bin" - "$2"', root, name
        )

    @asynccontextmanager
    async def able_to_build(self):
        """The Dockerfile can be built on the image `local-python` for the length of the block."""
        url = f"http://{NODE_IP}:{WHEELS_PORT}/"
        await self.add_image("local-python", with_python(self.directory / "python", url))
        arguments = [sys.executable, "-m", "http.server", "-b", NODE_IP, "-d", WHEELS, str(WHEELS_PORT)]
        async with serving(
            Command("wheels", arguments, {}, self.directory / "wheels.log"), partial(answers, url)
        ):
            yield


@asynccontextmanager
async def run_engine(directory):
    if not (shutil.which("dockerd") and shutil.which("docker")):
        pytest.fail("Not found: dockerd or docker. On Debian: apt install docker.io")
    engine = Engine(directory)
    settings = {
        "hosts": [engine.environment["DOCKER_HOST"]],
        "containerd": str(SOCKET),
        "data-root": "/var/lib/docker",  # The namespace's own.
        "cgroup-parent": os.environ[CGROUP_VARIABLE],
        "exec-opts": ["native.cgroupdriver=cgroupfs"],
        "oom-score-adjust": 0,
        "deprecated-key-path": str(directory / "key.json"),  # Or it would be written to /etc/docker.
    }
    (directory / "daemon.json").write_text(json.dumps(settings))
    arguments = ["dockerd", "--config-file", directory / "daemon.json"]
    command = Command("dockerd", arguments, engine.environment, directory / "dockerd.log", grace_seconds=20)
    async with run_containerd(directory), serving(command, partial(engine.shell, "docker info", check=False)):
        yield engine
