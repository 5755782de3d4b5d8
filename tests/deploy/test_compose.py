"""The Dockerfile and the Compose file on a real Docker engine."""

import json
import os
import re
from urllib.parse import urlsplit

import aiohttp
import pytest

from moorage_cli.binaries import find_program
from moorage_cli.sandbox.api_server import run_api_server
from moorage_cli.sandbox.client import connect
from moorage_cli.sandbox.nodes import made_up_node
from moorage_cli.sandbox.policies import wait_until_observed
from moorage_cli.sandbox.run import install_crds
from moorage_cli.waiting import wait_until
from tests.deploy.docker import run_engine
from tests.deploy.images import CHECKOUT, with_programs
from tests.e2e.builders import group, spread_policy
from tests.kubelet.isolate import CGROUP_VARIABLE, NODE_IP

pytestmark = [
    pytest.mark.skipif(CGROUP_VARIABLE not in os.environ, reason="run it with `make test-compose`"),
    pytest.mark.timeout(900),
]

ON_FILES = {"redis", "gateway", "filter", "prioritize", "queue-policy", "watcher", "console"}


@pytest.fixture(scope="module")
async def engine(tmp_path_factory):
    directory = tmp_path_factory.mktemp("docker")
    redis, compose = await find_program("redis-server"), await find_program("docker-compose")
    async with run_engine(directory) as engine, engine.able_to_build():
        await engine.add_image(
            "local-redis", with_programs(directory / "redis", redis, redis.with_name("redis-cli"))
        )
        (plugins := directory / ".docker/cli-plugins").mkdir(parents=True)
        (plugins / "docker-compose").symlink_to(compose)
        engine.environment["PATH"] += f":{redis.parent}"
        engine.environment |= {"MOORAGE_REDIS_IMAGE": "local-redis", "MOORAGE_PYTHON_IMAGE": "local-python"}
        yield engine


@pytest.fixture
async def compose(engine):
    yield engine.shell
    print(await engine.shell("docker compose logs --tail 20; docker compose down --volumes"))


async def containers(compose):
    return [json.loads(line) for line in (await compose("docker compose ps --format json")).splitlines()]


def documented(program):
    """The lines that call a program in the examples on the page on deployment."""
    text = (CHECKOUT / "docs/deployment.md").read_text()
    lines = re.findall(rf"^{program} .*", text, re.MULTILINE)
    assert lines
    return lines


async def until_ready_filters(count):
    async def matches():
        async with aiohttp.request("GET", "http://127.0.0.1:8713/metrics") as answer:
            return f'moorage_ready_workers{{kind="filter"}} {count}.0' in await answer.text()

    await wait_until(matches, f"the gateway to know of {count} filters")


async def check_redis(compose):
    """It is closed to a stranger, open to the documented commands, and keeps its password out of sight."""
    assert "NOAUTH" in await compose("redis-cli hget moorage:v1:nodes spot-1")
    (export,) = documented("export MOORAGE_REDIS_URL=.*? exec")
    for line in (*documented("docker compose run"), *documented("redis-cli")):
        assert json.loads(await compose(f"{export}; {line}"))["name"] == "spot-1"
    password = urlsplit(await compose(f"{export}; echo $MOORAGE_REDIS_URL")).password
    visible = "docker compose config; docker compose logs; docker inspect $(docker ps -aq); ps -eww -o args"
    assert password not in await compose(visible)
    assert not await compose("find /var/lib/docker/volumes/moorage_redis-password -type f -perm /077")


async def test_on_the_example_cluster(compose):
    await compose("docker compose up --wait")

    running = await containers(compose)
    assert {(each["Service"], each["Health"]) for each in running} == {(name, "healthy") for name in ON_FILES}
    published = {(port["URL"], port["PublishedPort"]) for each in running for port in each["Publishers"]}
    assert published - {("", 0)} == {("127.0.0.1", port) for port in (6379, 8713, 8714)}
    for line in documented("curl"):
        assert json.loads(await compose(line))["NodeNames"] == ["spot-1", "spot-2"]
    await check_redis(compose)
    assert "Moorage" in await compose("curl --fail http://127.0.0.1:8714/")
    assert "--allowed-host" in await compose("curl --header 'Host: example.com' http://127.0.0.1:8714/")

    await compose("docker compose up --wait --scale filter=3")
    await until_ready_filters(3)

    async def console_shows_each():
        rows = json.loads(await compose("curl --fail http://127.0.0.1:8714/api/state/lag"))["rows"]
        return [row["status"] for row in rows if row["service"].startswith("filter ")] == ["ready"] * 3

    await wait_until(console_shows_each, "the console to show three filters")
    await compose("docker stop moorage-filter-1")
    await until_ready_filters(2)
    assert json.loads(await compose(documented("curl")[0]))["NodeNames"] == ["spot-1", "spot-2"]


async def test_a_kubeconfig_adds_the_controller(compose, tmp_path):
    async with run_api_server(tmp_path) as server, connect(server) as client:
        await install_crds(client)
        await client.create(made_up_node("from-the-api-server", {}))
        kubeconfig, config = tmp_path / "for-compose", tmp_path / "config.yaml"
        contents = json.loads(server.kubeconfig.read_text())
        # The server listens on the namespace's loopback, which is not the containers'.
        contents["clusters"][0]["cluster"] = {
            "server": f"https://{NODE_IP}:6443",
            "insecure-skip-tls-verify": True,
        }
        kubeconfig.write_text(json.dumps(contents))
        config.write_text("holds: {settle: 1s}")
        forwarding = (
            f"-t nat -I PREROUTING -p tcp -d {NODE_IP} --dport 6443 -j DNAT --to 127.0.0.1:{server.port}"
        )
        await compose(f"echo 1 > /proc/sys/net/ipv4/conf/all/route_localnet; iptables {forwarding}")

        await compose(
            "docker compose up --wait",
            MOORAGE_CONSOLE_TOKEN="s3cret",
            MOORAGE_KUBECONFIG=str(kubeconfig),
            MOORAGE_CONFIG=str(config),
        )

        assert {each["Service"] for each in await containers(compose)} == ON_FILES | {"controller"}
        assert (
            await compose("docker compose run --rm redis-cli hkeys moorage:v1:nodes")
            == "from-the-api-server\n"
        )
        assert await compose("docker compose exec filter sh -c 'cat $MOORAGE_CONFIG'") == config.read_text()
        assert "give the console's token" in await compose("curl http://127.0.0.1:8714/")
        assert await wait_until_observed(client, await client.create(spread_policy(group("a"))))


async def test_the_image_is_lean_and_not_root(engine):
    await engine.shell("docker compose build")
    script = "id -u; ls /opt/moorage/lib/*/site-packages; du -sm /opt/moorage"
    user, *packages, megabytes, _ = (
        await engine.shell('docker run --rm --entrypoint sh moorage:compose -c "$1"', script)
    ).split()

    print(f"Moorage adds {megabytes} MB to its base image")
    assert user == "65532"
    assert "moorage_gateway" in packages
    assert not {"rattler", "pytest", "mypy", "uv", "pip"} & set(packages)
