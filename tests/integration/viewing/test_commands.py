"""`moorage explain` and `moorage state`, the console's API, and what the docs say is in Redis."""

import json
import os
import re
import subprocess
from asyncio import create_task, to_thread

import pytest
from aiohttp import encode_basic_auth

from moorage.documents import read_documents
from moorage.features.registry import KINDS
from moorage.store.client import Store
from moorage.store.replica import Replica
from moorage_cli.ports import free_port
from moorage_cli.waiting import wait_until
from moorage_console.health import follow_services, health, parse_services
from tests.e2e.builders import group, spread_policy
from tests.e2e.commands import CHECKOUT, MOORAGE, launch
from tests.world import deployment, node, pod_manifest


async def command(*arguments):
    return await to_thread(subprocess.run, [MOORAGE, *arguments], capture_output=True, text=True)


async def ask_filter(moorage, name):
    return await moorage.ask("/scheduler/predicates", {"Pod": pod_manifest(name), "NodeNames": ["a1"]})


@pytest.fixture
async def contended(moorage):
    """One pod holds the only seat, and another waits."""
    pods = [pod_manifest(name) for name in ("first", "second")]
    await moorage.load(node("a1"), *deployment(2), spread_policy(group("a", max=1)), *pods)
    assert [(await ask_filter(moorage, name))["NodeNames"] for name in ("first", "second")] == [["a1"], []]
    yield moorage
    await moorage.forget_grants()


async def test_explain_through_the_console_and_through_redis(contended):
    stack = contended.stack
    for source in (f"--console-url={stack.urls['console']}", f"--redis-url={stack.redis_url}"):
        found = json.loads((await command("explain", "default/second", source, "-o", "json")).stdout)
        assert (found["verdict"], [each["pod"] for each in found["holds"]]) == ("blocked", ["default/first"])
    missing = await command("explain", "default/absent", source)
    assert (missing.returncode, missing.stderr) == (
        2,
        "moorage: Moorage has seen no pod or PodGroup default/absent. It may have been deleted.\n",
    )


async def test_state_and_the_tail_of_decisions(contended, tmp_path):
    console = f"--console-url={contended.stack.urls['console']}"
    tables = json.loads((await command("state", console, "--limit=1", "-o", "json")).stdout)
    assert len(tables["lag"]["rows"]) == tables["lag"]["total"] > 1
    assert tables["waiting"]["rows"] == [
        {"pod": "default/second", "obstacle": "holds", "reason": "node's group is at its max"}
    ]
    assert {row["status"] for row in tables["lag"]["rows"]} == {"ready"}
    assert 'moorage_waiting_pods{obstacle="holds"} 1.0' in (await contended.get("/metrics", "filter"))[1]
    async with launch(tmp_path, "state", "--follow", console) as tail:
        await tail.printed(r"filter +default/first +offered 1")
        await ask_filter(contended, "third")
        await tail.printed(r"default/third +waits: holds +1 node's group is at its max")


async def test_the_page_on_redis_names_every_key_and_no_other(contended):
    async def has_decisions():
        return await contended.redis.exists("moorage:v1:decisions")

    await wait_until(has_decisions, "a decision to be written")
    rows = re.findall(r"^\| (`[^|]*)\|", (CHECKOUT / "docs/compatibility.md").read_text(), re.MULTILINE)
    documented = set(re.findall(r"`([^`]+)`", " ".join(rows)))
    present = {key.decode().removeprefix("moorage:v1:") for key in await contended.redis.keys()}
    assert documented == {*KINDS, *present, "leader:controller"}


async def test_the_documented_commands_on_the_example_cluster(moorage):
    await moorage.load(*read_documents(CHECKOUT / "examples/cluster.yaml"))
    (block,) = re.findall(r"(?s)```sh\n(curl .*?)```", (CHECKOUT / "docs/deployment.md").read_text())
    script = block.replace("http://127.0.0.1:8713", moorage.stack.gateway_url)
    path = f"{MOORAGE.parent}:{os.environ['PATH']}"
    variables = {"PATH": path, "MOORAGE_CONSOLE_URL": moorage.stack.urls["console"]}

    printed = await to_thread(
        subprocess.check_output, ["sh", "-ec", script], cwd=CHECKOUT, env=variables, text=True
    )

    assert json.JSONDecoder().raw_decode(printed)[0]["NodeNames"] == ["spot-1", "spot-2"]
    assert re.search(r"SpreadPolicy web +default/web +spot +\d+/\d+", printed)


async def test_health_of_a_service_that_is_found_by_its_name(moorage):
    url = moorage.stack.urls["filter"].replace("http://127.0.0.1", "dns+http://localhost")
    services = parse_services([f"filter={url}"])

    async def status():
        rows = await health(services, moorage.session, store, Replica(store, KINDS, 30))
        return [row["status"] for row in rows if row["service"] == "filter"]

    async def is_ready():
        return await status() == ["ready"]

    async with Store(moorage.stack.redis_url) as store:
        assert await status() == ["not looked up yet"]
        following = create_task(follow_services(services))
        try:
            await wait_until(is_ready, "the filter to be found")
        finally:
            following.cancel()


async def test_who_may_look(moorage, tmp_path):
    async with moorage.session.get(
        moorage.stack.urls["console"], headers={"Host": "example.com"}
    ) as response:
        assert response.status == 403
    refused = await command("console", "--host=0.0.0.0")
    assert (refused.returncode, "needs a token" in refused.stderr) == (2, True)

    port = free_port()
    async with launch(
        tmp_path,
        "console",
        f"--port={port}",
        MOORAGE_CONSOLE_TOKEN="s3cret",
        MOORAGE_REDIS_URL=moorage.stack.redis_url,
    ) as console:
        await console.printed("listening")
        statuses = []
        for header in ("", "Bearer wrong", "Bearer s3cret", encode_basic_auth("anyone", "s3cret")):
            async with moorage.session.get(
                f"http://127.0.0.1:{port}/", headers={"Authorization": header}
            ) as response:
                statuses.append(response.status)
    assert statuses == [401, 401, 200, 200]
    assert "s3cret" not in console.output


async def test_without_a_token_the_console_answers_only_under_names_that_no_other_site_has(moorage, tmp_path):
    expected = {
        "localhost:8714": 200,
        "[::1]:8714": 200,
        "192.0.2.7": 200,
        "Console.example.com:443": 200,
        "rebound.example.com": 403,
        "console.example.com.example.org": 403,
        "127.0.0.1.example.com": 403,
        "localhost:port": 403,
    }
    port, statuses = free_port(), {}
    variables = {
        "MOORAGE_REDIS_URL": moorage.stack.redis_url,
        "MOORAGE_ALLOWED_HOST": "a,console.example.com",
    }
    async with launch(tmp_path, "console", f"--port={port}", "--no-token", **variables) as console:
        await console.printed("listening")
        for host in expected:
            async with moorage.session.get(f"http://127.0.0.1:{port}/", headers={"Host": host}) as response:
                statuses[host] = response.status

    assert statuses == expected
    refused = await command("console", "--allowed-host=https://console.example.com")
    assert (refused.returncode, "expected a DNS name" in refused.stderr) == (2, True)
