"""Fetching programs, for real, into a cache of the test's own."""

import subprocess
import sys

import pytest

from moorage.errors import UserError
from moorage_cli.binaries import cache_directory, find_program

FIND_ETCD = "import asyncio, moorage_cli.binaries as b; print(asyncio.run(b.find_program('etcd')))"


@pytest.fixture
async def cache(tmp_path, monkeypatch):
    """Has nothing installed, but shares the real cache's downloads."""
    await find_program("etcd")
    (tmp_path / "downloads").symlink_to(cache_directory() / "downloads")
    monkeypatch.setenv("MOORAGE_CACHE_DIR", str(tmp_path))
    return tmp_path


def test_racing_processes_replace_an_interrupted_install_once(cache):
    broken = cache / "etcd-3/bin/etcd"
    broken.parent.mkdir(parents=True)
    broken.write_text("half a download")

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    racers = [subprocess.Popen([sys.executable, "-c", FIND_ETCD], **pipes) for _ in range(3)]
    paths, progress = zip(*(racer.communicate() for racer in racers), strict=True)

    assert [racer.returncode for racer in racers] == [0, 0, 0], progress
    assert set(paths) == {f"{broken}\n"}
    assert "".join(progress).count("Fetching etcd") == 1
    assert "etcd Version" in subprocess.check_output([broken, "--version"], text=True)


async def test_redis_on_the_path_comes_first(tmp_path, monkeypatch):
    installed = tmp_path / "redis-server"
    installed.touch(mode=0o755)
    monkeypatch.setenv("PATH", str(tmp_path))

    assert await find_program("redis-server") == installed


async def test_cache_that_cannot_be_written_names_the_way_out(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("MOORAGE_CACHE_DIR", str(tmp_path / "file"))

    with pytest.raises(UserError, match="set MOORAGE_CACHE_DIR"):
        await find_program("etcd")
