"""Builds the cluster's images into the cache. Run it inside `tests.kubelet.isolate`.

It is a step of its own, since a Docker engine changes the firewall rules that kube-proxy needs.
"""

import asyncio
import hashlib
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from moorage_cli.binaries import cache_directory, find_program
from tests.deploy.docker import run_engine
from tests.deploy.images import CHECKOUT, RELEASE, released_source, with_programs

ARCHIVES = cache_directory() / "images"
REPOSITORY = "example.com/kubernetes"
CONTROL_PLANE = ("kube-apiserver", "kube-controller-manager", "kube-scheduler")
REDIS = "redis:8-alpine"


async def kubernetes_version():
    printed = await asyncio.to_thread(
        subprocess.check_output, [await find_program("kube-scheduler"), "--version"]
    )
    return printed.decode().split()[-1].partition("-")[0].partition("+")[0]


def archives():
    """The image of the checkout is kept for as long as what it is built from stays the same."""
    files = [CHECKOUT / name for name in ("Dockerfile", "pyproject.toml", "requirements.lock")]
    files += [each for top in ("services", "shared") for each in sorted((CHECKOUT / top).rglob("*"))]
    sources = (each.read_bytes() for each in files if each.is_file() and each.suffix != ".pyc")
    current = hashlib.sha256(b"".join(sources)).hexdigest()[:12]
    return [ARCHIVES / f"{name}.tar" for name in ("others", RELEASE, f"current-{current}")]


async def build(directory):
    others, released, current = archives()
    ARCHIVES.mkdir(exist_ok=True)
    for each in set(ARCHIVES.glob("current-*")) - {current}:
        each.unlink()
    async with run_engine(directory) as engine, engine.able_to_build():
        if not others.exists():
            version = await kubernetes_version()
            images = {f"{REPOSITORY}/{name}:{version}": [await find_program(name)] for name in CONTROL_PLANE}
            redis = await find_program("redis-server", "8")
            images[REDIS] = [redis, redis.with_name("redis-cli")]
            for name, programs in images.items():
                await engine.add_image(name, with_programs(directory / programs[0].name, *programs))
            await engine.shell('docker save --output "$@"', others, *images)
        (old := directory / "released").mkdir()
        for archive, tag, source in (
            (released, "released", released_source(old)),
            (current, "current", CHECKOUT),
        ):
            if not archive.exists():
                name = f"moorage:{tag}"
                await engine.shell(
                    'docker build --build-arg PYTHON_IMAGE=local-python --tag "$@"', name, source
                )
                await engine.shell('docker save --output "$@"', archive, name)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        asyncio.run(build(Path(scratch)))
