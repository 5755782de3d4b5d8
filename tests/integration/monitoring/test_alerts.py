"""A real Prometheus evaluates the alert rules on half an hour of made-up samples."""

import asyncio
import time

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from moorage_cli.waiting import wait_until
from tests.prometheus import RULES, run_prometheus

STEP, STEPS = 60, 30
CALLS = 'moorage_request_duration_seconds_count{route="/scheduler/predicates",status="%s"}'
BUCKET = 'moorage_request_duration_seconds_bucket{route="/scheduler/predicates",le="%s"}'
WORKERS = 'moorage_ready_workers{kind="filter"}'


def rising(each_minute):
    return lambda step, _: step * each_minute


def ago(seconds):
    return lambda _, moment: moment - seconds


HEALTHY = {
    WORKERS: 2,
    "moorage_state_age_seconds": 29,
    "moorage_leader": 1,
    "moorage_gated_seconds": 590,
    "moorage_gate_webhook_up": 1,
    CALLS % 200: rising(100),
    CALLS % 503: rising(4),
    BUCKET % 1: rising(100),
    BUCKET % 5: rising(100),
    BUCKET % "+Inf": rising(100),
    "moorage_holds_expired_total": rising(0.5),
    'moorage_waiting_pods{obstacle="policy"}': 0,
    'moorage_invalid_policies{kind="SpreadPolicy"}': 0,
    'moorage_unenforced_policies{kind="SpreadPolicy"}': 0,
    'moorage_metrics_api_up{resource="nodes"}': 1,
    'moorage_controller_writes_total{action="wake",result="refused"}': rising(9),
    "moorage_agent_last_report_timestamp_seconds": ago(60),
}
# What differs from a healthy installation, and the alert's summary. None removes a series.
CASES = {
    "healthy": ({}, None),
    "gates alone": ({WORKERS: None}, None),
    "MoorageGatewayDown": ({WORKERS: None, "moorage_gate_webhook_up": None}, "No gateway"),
    "MoorageGatewayDown beside gates": ({WORKERS: lambda step, _: 2 if step < 10 else None}, "No gateway"),
    "MoorageNoWorkerReady": ({WORKERS: 0}, "no ready filter worker"),
    "MoorageStateStale": ({"moorage_state_age_seconds": 31}, "at 127.0.0.1"),
    "MoorageStateStale from the start": ({"moorage_state_age_seconds": "NaN"}, "at 127.0.0.1"),
    "MoorageNoWatcherLeads": ({"moorage_leader": 0}, "No watcher"),
    "MooragePodsGatedTooLong": ({"moorage_gated_seconds": 660}, "waited 11m 0s"),
    "MoorageWebhookDown": ({"moorage_gate_webhook_up": 0}, "do not reach"),
    "MoorageCallsFailing": ({CALLS % 503: rising(25)}, "20% of the calls to /scheduler/predicates"),
    "MoorageCallsSlow": ({BUCKET % 1: rising(98)}, "/scheduler/predicates take 3s"),
    "MoorageHoldsExpiring": ({"moorage_holds_expired_total": rising(1)}, "keep expiring"),
    "MooragePodsWaiting": ({'moorage_waiting_pods{obstacle="policy"}': 1}, "obstacle: policy"),
    "MooragePolicyInvalid": ({'moorage_invalid_policies{kind="SpreadPolicy"}': 1}, "a SpreadPolicy"),
    "MooragePolicyNotEnforced": (
        {'moorage_unenforced_policies{kind="SpreadPolicy"}': 1},
        "valid SpreadPolicy",
    ),
    "MoorageNoMetrics": ({'moorage_metrics_api_up{resource="nodes"}': 0}, "samples of nodes"),
    "MoorageWritesFailing": (
        {'moorage_controller_writes_total{action="wake",result="failed"}': rising(1)},
        "action: wake",
    ),
    "MoorageAgentStale": ({"moorage_agent_last_report_timestamp_seconds": ago(301)}, "at 127.0.0.1"),
}


def exposition(series, now):
    moments = [now - (STEPS - step) * STEP for step in range(STEPS + 1)]
    return "".join(
        f"{name} {value} {int(moment * 1000)}\n"
        for step, moment in enumerate(moments)
        for name, given in series.items()
        if (value := given(step, moment) if callable(given) else given) is not None
    )


async def firing(directory, port, name):
    job = {
        "metrics_path": f"/{list(CASES).index(name)}",
        "static_configs": [{"targets": [f"127.0.0.1:{port}"]}],
    }
    directory.mkdir()
    async with run_prometheus(directory, [job]) as prometheus:

        async def evaluations():
            return {each["lastEvaluation"] for each in await prometheus.rules()}

        async def has_moved_on():
            return seen.isdisjoint(await evaluations())

        await wait_until(lambda: prometheus.query("moorage_leader"), "a scrape", interval=0.5)
        for _ in range(2):  # The first evaluation may have begun before the scrape.
            seen = await evaluations()
            await wait_until(has_moved_on, "an evaluation", interval=0.5)
        rules = await prometheus.rules()
    assert {each["health"] for each in rules} == {"ok"}
    return {rule["name"]: alert["annotations"]["summary"] for rule in rules for alert in rule["alerts"]}


@pytest.fixture(scope="module")
async def alerts(tmp_path_factory):
    """One Prometheus for each case, all at once: each waits five seconds before its first scrape."""
    directory, now = tmp_path_factory.mktemp("alerts"), time.time()
    pages = [exposition(HEALTHY | changes, now) for changes, _ in CASES.values()]

    async def serve(request):
        return web.Response(text=pages[int(request.match_info["case"])])

    app = web.Application()
    app.router.add_get("/{case}", serve)
    async with TestServer(app) as server:
        runs = (firing(directory / str(n), server.port, name) for n, name in enumerate(CASES))
        return dict(zip(CASES, await asyncio.gather(*runs), strict=True))


@pytest.mark.parametrize("name", CASES)
def test_only_the_right_alert_is_raised_and_it_says_what_is_wrong(alerts, name):
    _, summary = CASES[name]

    assert list(alerts[name]) == ([name.split()[0]] if summary else [])
    assert all(summary in each for each in alerts[name].values())


def test_every_alert_has_a_case():
    assert {rule["alert"] for rule in RULES} <= CASES.keys()
