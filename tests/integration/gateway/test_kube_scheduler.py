"""kube-scheduler's verbs over HTTP, through the real services."""

import asyncio
import json
from collections import Counter

import pytest

from moorage.service.intake import LARGEST_BODY
from moorage_cli.waiting import wait_until
from tests.e2e.builders import GROUP, five_three_two, node_group, propagation_policy
from tests.running import FIXTURES, run_on_files
from tests.world import deployment, node, pod_manifest

NAMES = ["a1", "a2", "b1", "c1", "x1"]
NODES = [node(name) for name in NAMES]
FILTER, PRIORITIZE, PREEMPT = "/scheduler/predicates", "/scheduler/priorities", "/scheduler/preempt"


@pytest.fixture(scope="module")
async def services(tmp_path_factory):
    async with run_on_files(tmp_path_factory.mktemp("stack"), replicas=2) as running:
        yield running


@pytest.fixture
async def moorage(services):
    await services.load(*NODES, *deployment(200), five_three_two())
    yield services
    await services.forget_grants()


def args(name="new", **options):
    return {"Pod": pod_manifest(name, **options), "Nodes": None, "NodeNames": NAMES}


def captured(name):
    return json.loads((FIXTURES / "kube-scheduler-1.34" / f"{name}.json").read_text())


async def test_a_dry_run_gives_every_node_that_fits_and_records_nothing(moorage):
    answer = await moorage.ask(f"{FILTER}?dryRun=true", args())
    assert answer["NodeNames"] == ["a1", "a2", "b1", "c1"]
    assert answer["FailedAndUnresolvableNodes"] == {"x1": "node is in none of the spread policy's groups"}
    assert not await moorage.redis.exists("moorage:v1:holds", "moorage:v1:waits")


async def test_a_large_offer_from_one_group_is_scored_only_on_request(moorage):
    names = [f"a{number}" for number in range(101)]
    await moorage.load(*map(node, names), *deployment(200), five_three_two())
    call = args() | {"NodeNames": names}

    async def scores(route):
        assert (await moorage.ask(FILTER, call))["NodeNames"] == names
        return await moorage.ask(route, call)

    async def are_left_out():  # They are only if the call comes right after the filter's.
        return await scores(PRIORITIZE) == []

    assert await scores("/schedule/prioritize") == [{"Host": name, "Score": 6} for name in names]
    await wait_until(are_left_out, "equal scores to be left out")


async def test_a_hold_is_readable_in_redis(moorage):
    assert (await moorage.ask(FILTER, args()))["NodeNames"] == ["a1", "a2"]
    hold = json.loads(await moorage.redis.hget("moorage:v1:holds", "new"))
    assert (hold["pod"]["name"], hold["pools"]) == ("new", {"spread": ["a"]})


async def test_concurrent_calls_to_two_replicas_stay_exact(moorage):
    callers = asyncio.Semaphore(16)

    async def ask(number):
        async with callers:
            return await moorage.ask(FILTER, args(f"pod-{number}"))

    answers = await asyncio.gather(*map(ask, range(200)))
    assert Counter(answer["NodeNames"][0] for answer in answers) == {"a1": 100, "b1": 60, "c1": 40}


async def test_keys_in_any_case(moorage):
    answer = await moorage.ask(
        "/schedule/filter?dryRun=true", {"pod": pod_manifest("lower"), "NODENAMES": ["a1", "x1"]}
    )
    assert answer["NodeNames"] == ["a1"]


async def test_scores_that_are_fetched_ahead_serve_only_the_same_question(moorage):
    async def hosts(pod, names):
        body = json.dumps({"Pod": pod, "NodeNames": names}, separators=(",", ":")).encode()
        return {each["Host"] for each in await moorage.ask(PRIORITIZE, body)}

    web, other = pod_manifest("web"), pod_manifest("other", app="other")
    offer = ["a1", "a2", "b1", "c1"]
    for pod, names, expected in (
        (web, offer, {"a1", "a2", "b1"}),
        (web, ["b1"], {"b1"}),
        (other, offer, set()),
    ):
        await moorage.ask(f"{FILTER}?dryRun=true", args("web"))
        await hosts(web, offer)  # Now the gateway knows that this caller asks for scores.
        await moorage.ask(f"{FILTER}?dryRun=true", args("web"))
        assert await hosts(pod, names) == expected


async def test_equal_scores_for_a_large_offer_are_sent_only_where_every_node_is_listed(moorage):
    names = [f"a{number}" for number in range(101)]
    await moorage.load(*map(node, names), *deployment(200), five_three_two())
    body = args() | {"NodeNames": names}

    async def are_left_out():  # Only if the second call follows at once.
        assert (await moorage.ask(FILTER, body))["NodeNames"] == names
        return await moorage.ask(PRIORITIZE, body) == []

    await wait_until(are_left_out, "an answer without scores")
    await moorage.ask(FILTER, body)
    assert [each["Score"] for each in await moorage.ask("/schedule/prioritize", body)] == [6] * 101


async def test_scores(moorage):
    groups = [node_group(name) for name in "abc"]
    await moorage.load(*NODES, *deployment(10), *groups, propagation_policy((5, "a"), (3, "b"), (2, "c")))

    async def scores(route):
        return {each["Host"]: each["Score"] for each in await moorage.ask(route, args("scored"))}

    assert await scores(PRIORITIZE) == {"a1": 6, "a2": 6, "b1": 3}
    assert await scores("/schedule/prioritize") == {"a1": 6, "a2": 6, "b1": 3, "c1": 0, "x1": 0}


@pytest.mark.parametrize("mode", ["names", "nodes"])
async def test_requests_captured_from_a_real_scheduler(moorage, mode):
    nodes = [node(f"node-{number}") for number in range(3)]
    for each, name in zip(nodes, "axb", strict=True):
        each["metadata"]["labels"][GROUP] = name
    await moorage.load(*nodes, five_three_two())

    request = captured(f"predicates-{mode}")
    answer = await moorage.ask(FILTER, request)
    assert answer["NodeNames"] == ["node-0"], answer["FailedAndUnresolvableNodes"]
    assert answer["Nodes"] == (request["Nodes"] and {"items": request["Nodes"]["items"][:1]})
    assert {"Host": "node-0", "Score": 6} in await moorage.ask(PRIORITIZE, captured(f"priorities-{mode}"))

    request = captured(f"preempt-{mode}")
    sent = request["NodeNameToMetaVictims"] or request["NodeNameToVictims"]
    ((name, victims),) = (await moorage.ask(PREEMPT, request))["NodeNameToMetaVictims"].items()
    uids = [each.get("UID") or each["metadata"]["uid"] for each in sent["node-2"]["Pods"]]
    assert (name, victims) == ("node-2", {"Pods": [{"UID": uid} for uid in uids], "NumPDBViolations": 0})


async def test_a_candidate_without_victims_is_accepted(moorage):
    request = {
        "Pod": pod_manifest("urgent"),
        "NodeNameToMetaVictims": {"a1": {"Pods": None}, "x1": {"Pods": []}},
    }
    assert await moorage.ask(PREEMPT, request) == {
        "NodeNameToMetaVictims": {"a1": {"Pods": [], "NumPDBViolations": 0}}
    }


async def test_an_owner_that_the_watch_has_not_shown_is_waited_for_and_never_passes(moorage):
    answer = await moorage.ask(FILTER, args("early", owner="ReplicaSet/web-2"))
    assert answer["NodeNames"] == []
    assert set(answer["FailedAndUnresolvableNodes"].values()) == {"Moorage has not seen the pod's owner yet"}


async def test_audit_passes_every_node_and_counts_what_it_would_have_rejected(moorage):
    await moorage.load(*NODES, *deployment(10), five_three_two(mode="Audit"))
    assert (await moorage.ask(FILTER, args("audited")))["NodeNames"] == NAMES
    assert not await moorage.redis.exists("moorage:v1:holds")
    metrics = "".join([(await moorage.get("/metrics", f"filter-{number}"))[1] for number in (1, 2)])
    assert 'moorage_audit_rejections_total{policy="spread-audit",reason="node is in none' in metrics


POD = json.dumps(pod_manifest("p"))
MALFORMED = {
    "malformed request: JSON is malformed": "not json",
    "malformed request: Input data was truncated": "",
    "malformed request: Expected `object`, got `array`": "[]",
    "malformed request: it has no Pod": '{"NodeNames": []}',
    "malformed request: nested too deeply": '{"Pod":' + "[" * 5000 + "]" * 5000 + "}",
    "malformed Pod: the pod has no metadata.name": '{"Pod": {"metadata": {}}, "NodeNames": []}',
    "malformed Pod: 'lots' is not a quantity": json.dumps(
        {"Pod": {"metadata": {"name": "p"}, "spec": {"overhead": {"cpu": "lots"}}}}
    ),
    "malformed NodeNames: [0]: Expected `str`, got `int`": f'{{"Pod": {POD}, "NodeNames": [1]}}',
    "malformed NodeNames: the request has neither": f'{{"Pod": {POD}}}',
    "malformed Nodes: a node has no metadata.name": f'{{"Pod": {POD}, "Nodes": {{"items": [{{}}]}}}}',
}


@pytest.mark.parametrize(("cause", "body"), MALFORMED.items(), ids=MALFORMED.keys())
async def test_a_malformed_body_gets_400_with_the_cause(services, cause, body):
    for route in (FILTER, PRIORITIZE):
        status, text = await services.post(route, body.encode())
        assert (status, text[: len(cause)]) == (400, cause)


async def test_an_oversized_body_gets_413_before_it_is_read(services):
    reader, writer = await asyncio.open_connection("127.0.0.1", services.stack.gateway_url.rpartition(":")[2])
    writer.write(f"POST {FILTER} HTTP/1.1\r\nHost: x\r\nContent-Length: {LARGEST_BODY + 1}\r\n\r\n".encode())
    assert b" 413 " in await reader.readline()
    writer.close()


async def test_one_request_id_is_logged_on_both_hops(moorage):
    await moorage.ask(FILTER, args("traced"), headers={"X-Request-Id": "trace-me"})
    lines = [line for name in ("gateway", "filter-1", "filter-2") for line in moorage.log(name)]
    assert {line["service"] for line in lines if line.get("request_id") == "trace-me"} == {
        "gateway",
        "filter",
    }


async def test_a_file_that_turns_bad_keeps_the_last_state_and_says_so(moorage):
    for content, cause in (("kind: [", "cluster.json:1:"), ("", "the file is empty")):
        (moorage.directory / "cluster.json").write_text(content)

        async def is_reported(cause=cause):
            return cause in (await moorage.get("/readyz", "watcher"))[1]

        await wait_until(is_reported, cause)
        assert (await moorage.ask(f"{FILTER}?dryRun=true", args("kept")))["NodeNames"] == [
            "a1",
            "a2",
            "b1",
            "c1",
        ]
