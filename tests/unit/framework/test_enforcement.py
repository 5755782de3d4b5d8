"""When a valid policy may not say `Enforcing`."""

import pytest

from moorage.cluster.kinds import SOURCE, SOURCE_KEY
from moorage.cluster.source import SourceStatus
from moorage.cluster.timestamp import timestamp
from moorage.features.registry import FEATURES
from moorage.framework.controller.enforcement import Enforcement
from moorage.framework.schedulers import REACHABLE, SCHEDULER_CALLS, SchedulerCall
from tests.e2e.builders import group, manifest, spread_policy
from tests.unit.viewing.test_explain import explained
from tests.volcano import API, queue_policy
from tests.world import World, deployment, node, pod

OPENED, NOW = 100, 1000
DEFAULT, WEB, OTHER = "default-scheduler", {"app": "web"}, {"app": "other", "owner": "ReplicaSet/other"}


class History(World):
    def __init__(self, policy=None, *, reachable=OPENED, **calls):
        policy = policy or spread_policy(group("a"))
        policy["metadata"] |= {"uid": "policy", "creationTimestamp": timestamp(200)}
        super().__init__(node("a1"), *deployment(2), policy)
        self.tick(OPENED)
        for key, created in ({REACHABLE: reachable} if reachable else {}).items() | calls.items():
            self.cluster.put(SCHEDULER_CALLS, key, SchedulerCall(1, created))

    def tick(self, now):
        self.cluster.put(SOURCE, SOURCE_KEY, SourceStatus("open", now, live=True, at=now, opened_at=OPENED))

    def bind(self, created, scheduler=DEFAULT, options=WEB, **fields):
        self.run(
            a1=1, fields={"created": timestamp(created), "scheduler": scheduler, **fields}, options=options
        )

    async def reason(self, now=NOW):
        self.tick(now)
        found = await Enforcement(FEATURES.catalog, self.engine.config).shortfalls(self.cluster)
        return found["policy"].reason if found else "Enforcing"


WIRED, NOT_WIRED = "Enforcing", "SchedulerNotWired"
CASES = {
    # The calls, the time since which a filter could be reached, and the pods that were bound.
    "nothing has happened yet": ({}, OPENED, [], WIRED),
    "its pods are older than Moorage": ({}, OPENED, [(50,)], WIRED),
    "its scheduler has called": ({DEFAULT: 300}, OPENED, [(300,)], WIRED),
    "its scheduler never has": ({}, OPENED, [(300,)], NOT_WIRED),
    "only another scheduler has": ({"second": 400}, OPENED, [(300,)], NOT_WIRED),
    "its pods go to the one that has": (
        {"second": 300},
        OPENED,
        [(300, "second"), (400, DEFAULT, OTHER)],
        WIRED,
    ),
    "an upgrade has unwired it": ({DEFAULT: 300}, OPENED, [(300,), (400, DEFAULT, OTHER)], NOT_WIRED),
    "it has been wired in again": ({DEFAULT: 500}, OPENED, [(300,), (400, DEFAULT, OTHER)], WIRED),
    "another pod passed in an outage": ({DEFAULT: 300}, 450, [(300,), (400, DEFAULT, OTHER)], WIRED),
    "its own pod cannot have": ({DEFAULT: 300}, 450, [(400,)], NOT_WIRED),
    "unless it is older than the policy": ({}, 450, [(150,)], WIRED),
    "it has no pods, and no scheduler calls": ({}, OPENED, [(300, DEFAULT, OTHER)], NOT_WIRED),
    "it has no pods, and one calls": ({"second": 300}, OPENED, [(300, DEFAULT, OTHER)], WIRED),
    "a bare pod came with its node": ({DEFAULT: 300}, OPENED, [(400, DEFAULT, {"owner": None})], WIRED),
    "there is no extender": ({}, None, [], "NoExtender"),
}


@pytest.mark.parametrize(("calls", "reachable", "bound", "expected"), CASES.values(), ids=CASES)
async def test_a_spread_policy(calls, reachable, bound, expected):
    history = History(reachable=reachable, **calls)
    for each in bound:
        history.bind(*each)
    assert await history.reason() == expected


@pytest.mark.parametrize(("left_out", "expected"), [("queue-policy", {"NoWorker"}), ("prioritize", set())])
async def test_only_a_policy_whose_worker_is_left_out_says_so(left_out, expected):
    history = History()
    history.add(queue_policy({"maxRunningJobs": 1}, podSelector={}))
    enforcement = Enforcement(FEATURES.catalog, history.engine.config, FEATURES.unserved_policies([left_out]))

    found = await enforcement.shortfalls(history.cluster)

    assert "policy" not in found
    assert {each.reason for each in found.values()} == expected


async def test_a_binding_counts_only_once_its_call_would_be_on_record():
    history = History()
    history.tick(300)
    history.bind(300)
    assert [await history.reason(now) for now in (301, 304)] == [WIRED, NOT_WIRED]


async def test_an_extender_that_manages_one_resource_enforces_the_policies_of_its_pods():
    history = History(**{f"{DEFAULT},nvidia.com/gpu": 300})
    history.bind(300, requests={"nvidia.com/gpu": 1})
    history.bind(400, options=OTHER)
    assert await history.reason() == WIRED


async def test_a_policy_at_admission_needs_no_scheduler():
    history = History(spread_policy(group("a"), enforceAt="Admission"), reachable=None)
    history.bind(300)
    assert await history.reason() == WIRED


async def test_a_policy_for_volcanos_queues_needs_volcano():
    history = History(queue_policy({"maxRunningJobs": 1}))
    assert await history.reason() == "NoVolcano"
    history.add(manifest(API, "Queue", "default"))
    assert await history.reason() == WIRED


async def test_explain_does_not_blame_moorage_under_a_scheduler_that_does_not_call():
    history = History(spread_policy(group("a", max=1)))
    history.bind(300)
    history.put(pod())
    history.tick(310)
    assert (
        explained(history).summary == f"Moorage is not the cause: the scheduler {DEFAULT} does not call it."
    )
