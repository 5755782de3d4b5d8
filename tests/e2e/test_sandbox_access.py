"""Another user of the machine can connect to the sandbox's ports, and must get nothing from them."""

from pathlib import Path
from urllib.parse import urlsplit

import aiohttp
import psutil
import pytest
from redis.asyncio import Redis
from redis.exceptions import AuthenticationError

from moorage_cli.waiting import wait_until
from tests.e2e.commands import CHECKOUT, is_alive, launch


def processes_of(sandbox):
    """Pairs of a program's name and its process."""
    directory = str(sandbox.api_server.directory)
    children = filter(is_alive, psutil.Process().children())
    return [(Path(each.exe()).name, each) for each in children if directory in " ".join(each.cmdline())]


def ports_of(sandbox, program):
    connections = [
        each for name, one in processes_of(sandbox) if name == program for each in one.net_connections()
    ]
    return {each.laddr.port for each in connections if each.status == psutil.CONN_LISTEN}


async def statuses(port, path):
    """With TLS and without. A refused handshake gives none."""
    found = set()
    async with aiohttp.ClientSession() as session:
        for scheme in ("http", "https"):
            try:
                async with session.get(f"{scheme}://127.0.0.1:{port}{path}", ssl=False) as response:
                    found.add(response.status)
            except aiohttp.ClientError:
                pass
    return found


async def test_etcd_refuses_a_caller_without_a_certificate_on_both_ports(sandbox):
    assert [await statuses(port, "/version") for port in ports_of(sandbox, "etcd")] == [set(), set()]


@pytest.mark.parametrize(
    ("program", "path"),
    [
        ("kube-apiserver", "/api/v1/pods"),
        ("kube-scheduler", "/configz"),
        ("kube-scheduler", "/metrics/resources"),
        ("kube-controller-manager", "/debug/pprof/heap"),
    ],
)
async def test_the_control_plane_refuses_a_caller_without_a_token(sandbox, program, path):
    (port,) = ports_of(sandbox, program)

    assert await statuses(port, path) - {400} in ({401}, {403})  # 400 is the answer to plain HTTP.


async def test_redis_and_the_workers_refuse_a_caller_without_their_secrets(sandbox):
    async with Redis(host="127.0.0.1", port=urlsplit(sandbox.moorage.redis_url).port) as stranger:
        with pytest.raises(AuthenticationError):
            await stranger.keys()
    guess = {"Authorization": "Bearer none"}
    async with aiohttp.request(
        "GET", f"{sandbox.moorage.urls['filter-1']}/readyz", headers=guess
    ) as response:
        assert response.status == 401


async def test_no_secret_is_on_a_command_line_or_in_a_file_that_others_may_read(sandbox):
    worker = sandbox.moorage.children["filter-1"].command.environment["MOORAGE_SECRET"]
    secrets = [sandbox.api_server.token, urlsplit(sandbox.moorage.redis_url).password, worker, "PRIVATE KEY"]
    files = [each for each in sandbox.api_server.directory.iterdir() if each.stat().st_mode & 0o044]

    public = [" ".join(process.cmdline()) for _, process in processes_of(sandbox)]
    public += [each.read_text(errors="replace") for each in files if each.is_file()]

    assert [secret for secret in secrets if any(secret in text for text in public)] == []
    assert sandbox.api_server.directory / "etcd" not in files


async def test_the_console_of_a_simulation_does_not_show_the_dump(tmp_path):
    flags = f"--cluster={CHECKOUT}/examples/cluster.yaml", f"--apply={CHECKOUT}/examples/placement-rule.yaml"
    async with launch(tmp_path, "simulate", *flags) as simulate:

        async def console_statuses():
            assert simulate.process.returncode is None, simulate.output
            if console := simulate.child("console"):
                (port,) = (each.removeprefix("--port=") for each in console.cmdline() if "--port=" in each)
                return await statuses(port, "/api/state/nodes")
            return None

        assert await wait_until(console_statuses, "the console to answer", timeout=120) == {401}
