"""What an earlier release stored still opens, and every name that it had is still there.

The files in tests/fixtures/v1 were written by that release. Never edit them to make a test pass.
"""

import json
import re
from datetime import date

import aiohttp
import msgspec
import pytest
from redis.asyncio import Redis

from moorage.cluster.timestamp import unix_time
from moorage.features.queues.budgets.balance import balances
from moorage.features.registry import KINDS, read_records
from moorage.framework.holds import attempt_changes
from moorage.store.client import Outcome, Store
from moorage.store.replica import Replica
from moorage_cli.stack.plan import StackSettings
from moorage_cli.stack.run import run_stack
from moorage_cli.viewing.sources import load_cluster
from tests.integration.compatibility.surface import CHECKOUT, surface
from tests.running import FIXTURES
from tests.unit.deploy.control_plane import ControlPlane

V1, PREFIX = FIXTURES / "v1", "moorage:v1:"
STORED = {
    key.removeprefix(PREFIX): value for key, value in json.loads((V1 / "redis.json").read_text()).items()
}
RECORDS = {name: STORED[name] for name in STORED.keys() - {"meta", "changes", "decisions", "leader:watcher"}}
ROUTES = {
    "gateway": """
        /scheduler/predicates /scheduler/priorities /scheduler/preempt /schedule/filter /schedule/prioritize
        /onSessionOpen /onSessionClose /predicate /prioritize /preemptable /reclaimable /queueOverused
        /jobEnqueueable /jobEnqueued /jobReady /allocateFunc /deallocateFunc
        /apis/scheduling/{namespace}/persistentvolumeclaims/{name} GET:/version""",
    "console": "GET:/ GET:/api/explain/{namespace}/{name} GET:/api/state/{table}",
}
EVERYWHERE = "GET:/healthz GET:/readyz GET:/metrics"


@pytest.fixture
async def restored(redis_url):
    """As if the earlier release had just stopped. A run id of another server would begin a new epoch."""
    async with Redis.from_url(redis_url) as redis:
        for name, value in STORED.items():
            if isinstance(value, dict):
                await redis.hset(PREFIX + name, mapping=value)
            elif isinstance(value, list):
                for identity, fields in value:
                    await redis.xadd(PREFIX + name, fields, identity)
            else:
                await redis.set(PREFIX + name, value, px=100)
        await redis.hset(f"{PREFIX}meta", "server", (await redis.info("server"))["run_id"])
    return redis_url


def assert_keeps(record, text):
    """Fields may have been added since."""

    def cut_to(shape, value):
        if isinstance(shape, dict) and isinstance(value, dict):
            return {key: cut_to(shape[key], value[key]) for key in shape if key in value}
        if isinstance(shape, list) and isinstance(value, list) and len(shape) == len(value):
            is_a_set = all(isinstance(each, str) for each in (*shape, *value)) and set(shape) == set(value)
            return shape if is_a_set else list(map(cut_to, shape, value))
        return value

    stored = json.loads(text)
    assert cut_to(stored, json.loads(msgspec.json.encode(record))) == stored


async def test_every_record_and_entry_is_read_whole(restored):
    async with Store(restored) as store:
        replica = Replica(store, KINDS, max_age=3600)
        assert await replica.step()
        entries, decisions = await store.read(0, block=False), await replica.decisions.recent(100)
        # The scripts still find the stamp in a stored hold.
        assert await replica.grant(1, attempt_changes("db", None), compare=False) is Outcome.SUPERSEDED

    assert (replica.epoch, str(replica.seq)) == (STORED["meta"]["epoch"], STORED["meta"]["seq"])
    for name, texts in RECORDS.items():
        records = replica.cluster.all(KINDS[name])
        assert records.keys() == texts.keys()
        for key, text in texts.items():
            assert_keeps(records[key], text)
    for entry, (_, fields) in zip(entries, STORED["changes"], strict=True):
        changes = {f"{kind}:{key}": value.decode() for kind, key, value in entry.changes}
        assert {"epoch": entry.epoch, **changes} == fields
    for (_, decision), (_, fields) in zip(decisions, STORED["decisions"], strict=True):
        assert_keeps(decision, fields["decision"])


def test_objects_and_policies_mean_what_they_meant():
    read = {kind.name: records for kind, records in read_records([V1 / "cluster.json"]).items() if records}

    assert {"spreadpolicies", "queuepolicies", "placementrules"} <= read.keys()
    for name, records in read.items():
        for key, record in records.items():
            assert not getattr(record, "error", "")
            assert_keeps(record, RECORDS[name][key])


def test_a_budgets_history_is_found_by_its_policy_and_read_whole():
    cluster = load_cluster([V1 / "queueusage.yaml"])

    (accounts,) = balances(cluster, lambda _: False).values()

    assert accounts["ana"].used("Month", date(2026, 12, 1)) == {"cpu": 96, "nvidia.com/gpu": 24, "pods": 12}
    assert accounts["ana"].used("Month", date(2026, 11, 1))["nvidia.com/gpu"] == 24
    assert accounts["ana"].since == unix_time("2026-12-01T12:00:00Z")


async def test_the_services_take_over_its_holds_and_serve_its_routes(restored, tmp_path):
    (tmp_path / "config").write_text("holds: {ttl: 1000000h, maxWait: 0s}")
    settings = StackSettings(
        cluster=[V1 / "cluster.json"], config=tmp_path / "config", redis_url=restored, log_directory=tmp_path
    )
    # Of a1's 100Gi, a volume has 10, a claim 5, and the hold of the pod "db" 45.
    inline = {"driver": "local.csi.aliyun.com", "volumeAttributes": {"vgName": "a", "size": "41Gi"}}
    call = {"Pod": {"metadata": {"name": "p"}, "spec": {"volumes": [{"csi": inline}]}}, "NodeNames": ["a1"]}
    async with run_stack(settings) as stack, aiohttp.ClientSession() as session:
        await stack.wait_ready(120)
        for size, offered in (("41Gi", []), ("40Gi", ["a1"])):
            inline["volumeAttributes"]["size"] = size
            async with session.post(
                f"{stack.gateway_url}/scheduler/predicates?dryRun=true", json=call
            ) as answer:
                assert (await answer.json())["NodeNames"] == offered

        for service, url in stack.urls.items():
            for route in f"{ROUTES.get(service, '')} {EVERYWHERE}".split():
                method, _, path = route.rpartition(":")
                async with session.options(url + re.sub("[{}]", "", path)) as answer:
                    assert (method or "POST") in answer.headers.get("Allow", ""), f"{service} lost {route}"


async def test_its_installation_is_undone_byte_for_byte(tmp_path):
    trees = json.loads((V1 / "installer.json").read_text())
    node = ControlPlane(tmp_path, files=trees["installed"])

    await node.uninstall()

    left = {str(path.relative_to(tmp_path)): data.decode() for path, data in node.tree().items() if data}
    assert left == trees["before"]


@pytest.fixture(scope="module")
def names():
    return surface()


def test_no_name_is_gone(names):
    assert sorted(set((V1 / "names.txt").read_text().splitlines()) - set(names)) == []


def test_the_reference_has_every_flag_setting_and_route(names):
    page = (CHECKOUT / "docs/reference.md").read_text()
    words = [line.split() for line in names]
    wanted = {each[-1] for each in words if each[0] == "flag"}
    wanted |= {each[1] for each in words if each[0] in ("setting", "webhook")}
    wanted |= {route.rpartition(":")[2] for route in " ".join([*ROUTES.values(), EVERYWHERE]).split()}

    assert sorted(each for each in wanted if not re.search(rf"[` ]{re.escape(each)}[` .]", page)) == []
