"""Real server programs, fetched from conda-forge into the user's cache on first use.

`python -m moorage_cli.binaries [PROGRAM...]` fetches those, or all that the demo and the tests need.
"""

import asyncio
import fcntl
import os
import shutil
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from moorage.errors import UserError
from moorage_cli.processes import Command, running

KUBERNETES_VERSION = "1.34"


@dataclass(frozen=True)
class Package:
    """A conda-forge package. Each has a prefix of its own, so a command fetches only what it runs."""

    name: str
    version: str

    def __str__(self) -> str:
        return f"{self.name} {self.version}"


_KUBERNETES_SERVER = Package("kubernetes-server", KUBERNETES_VERSION)

PROGRAMS = {
    "redis-server": Package("redis-server", "8"),
    "valkey-server": Package("valkey-server", "9"),
    "etcd": Package("etcd", "3"),
    "kube-apiserver": _KUBERNETES_SERVER,
    "kube-controller-manager": _KUBERNETES_SERVER,
    "kube-scheduler": _KUBERNETES_SERVER,
    "kubectl": Package("kubernetes-client", KUBERNETES_VERSION),
    "helm": Package("kubernetes-helm", "4"),
    "prometheus": Package("prometheus", "2"),
    "coredns": Package("coredns", "1"),
    "cnitool": Package("cni-plugins", "1"),
    "docker-compose": Package("docker-compose", "5"),
}

_ONLY_FOR_OPT_IN_TESTS = {"cnitool", "coredns", "docker-compose", "valkey-server"}

# Any recent Redis will do. The others have to match each other, so PATH is not asked for them.
_TAKEN_FROM_PATH = {"redis-server"}


def cache_directory() -> Path:
    if chosen := os.environ.get("MOORAGE_CACHE_DIR"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "moorage"


async def find_program(name: str, version: str | None = None) -> Path:
    """Return the path of one of PROGRAMS, fetching its package if the cache lacks it."""
    if name in _TAKEN_FROM_PATH and not version and (found := shutil.which(name)):
        return Path(found)
    package = Package(PROGRAMS[name].name, version) if version else PROGRAMS[name]
    return await find_package(package) / "bin" / name


async def find_package(package: Package) -> Path:
    """Return its prefix, fetching it if the cache lacks it."""
    prefix = cache_directory() / f"{package.name}-{package.version}"
    try:
        await _install_once(package, prefix)
    except OSError as error:
        raise UserError(
            f"cannot write to {prefix.parent}: {error.strerror}; set MOORAGE_CACHE_DIR to another directory"
        ) from error
    return prefix


async def _install_once(package: Package, prefix: Path) -> None:
    # Written last: a prefix without it is what an interrupted install left behind.
    complete = prefix / ".complete"
    if complete.exists():
        return
    async with _locked(prefix.parent / f"{prefix.name}.lock", package):
        if not complete.exists():
            shutil.rmtree(prefix, ignore_errors=True)
            await _install(package, prefix)
            complete.touch()


@asynccontextmanager
async def _locked(path: Path, package: Package) -> AsyncIterator[None]:
    """Hold a lock that the kernel releases if we die. Polled, so that Ctrl-C ends the wait."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        waited = False
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if not waited:
                    _report(f"Waiting for another process to fetch {package} ...")
                waited = True
                await asyncio.sleep(0.2)
        yield


async def _install(package: Package, prefix: Path) -> None:
    _report(f"Fetching {package} from conda-forge into {prefix.parent} ...")
    with tempfile.NamedTemporaryFile("r") as error_file:
        installer = [sys.executable, "-P", "-m", "moorage_cli.conda_install"]
        arguments = [*installer, f"{package}.*", str(prefix), error_file.name]
        async with running(Command("installer", arguments, os.environ)) as process:
            if code := await process.wait():
                cause = error_file.read() or f"the installer exited with code {code}"
                raise UserError(f"cannot fetch {package} from conda-forge: {cause}")


def _report(progress: str) -> None:
    print(progress, file=sys.stderr, flush=True)


async def _fetch_all() -> None:
    for name in sys.argv[1:] or [each for each in PROGRAMS if each not in _ONLY_FOR_OPT_IN_TESTS]:
        await find_program(name)


if __name__ == "__main__":
    try:
        asyncio.run(_fetch_all())
    except UserError as error:
        sys.exit(str(error))
