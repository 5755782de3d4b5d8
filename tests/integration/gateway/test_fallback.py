"""While no worker answers, the gateway rejects the pods that a policy may concern, and only those."""

import signal

from moorage_cli.waiting import wait_until
from tests.e2e.builders import manifest
from tests.running import FIXTURES
from tests.volcano import RUNNING, job_info, member, node_info, pod_group, queue_policy, task
from tests.world import pod_manifest

ALL = ["a1", "b1", "c1"]
CRITICAL = {"priorityClassName": "system-node-critical", "priority": 2_000_001_000}
RULE = manifest(
    "moorage.dev/v1alpha1",
    "PlacementRule",
    "late",
    spec={"podSelector": {"matchLabels": {"app": "late"}}, "require": "false"},
)


async def start_ready(services, *names):
    await services.start(*names)
    for name in names:
        if not name.startswith("gateway"):
            await services.until_readyz(name, 200)


async def test_without_a_summary_only_the_pods_that_a_cluster_needs_to_start_pass(services):
    services.configure({"exemptNamespaces": ["monitoring"]})
    await services.start("gateway")
    await services.until_readyz("gateway", 503, "no filter worker is ready")

    answer = await services.post("predicates", "p", app="other")
    assert (answer["NodeNames"], answer["Error"]) == ([], "")
    assert answer["FailedAndUnresolvableNodes"] == dict.fromkeys(
        ALL, "Moorage's filter is unreachable, and a policy may apply to this pod"
    )
    assert await services.post("priorities", "p") == []
    assert await services.post("preempt", "p") == {"NodeNameToMetaVictims": {}}
    for namespace in ("kube-system", "moorage-system", "monitoring"):
        assert await services.offer("exempt", namespace=namespace) == ALL
    assert await services.offer("cni", owner="DaemonSet/cni") == ALL
    assert await services.offer("critical", spec=CRITICAL) == ALL


async def test_without_a_summary_volcano_is_refused_in_ways_that_cannot_crash_it(services):
    await services.start("gateway")
    await services.until_readyz("gateway", 503)
    answers = {}
    for path in (FIXTURES / "volcano-1.15").glob("*.json"):
        answers[path.stem] = await services.send(path.stem, data=path.read_bytes())
    assert answers == {
        "predicate": {
            "status": "Moorage's filter is unreachable, and a policy may apply to this pod",
            "code": 3,
        },
        "preemptable": {"status": 1, "victims": []},
        "jobEnqueueable": {"status": -1},
        "allocateFunc": {},
        "deallocateFunc": {},
        "prioritize": {"nodeScore": {}},
        "queueOverused": {"overused": False},
        "jobReady": {"status": False},
    }
    cni = task(member("cni", owner="DaemonSet/cni"))
    assert await services.send("jobEnqueueable", json={"job": job_info(pod_group("cni"), cni)}) == {
        "status": 0
    }
    assert await services.send("predicate", json={"task": cni, "node": node_info("a1")}) == {}


async def test_on_failure_allow_passes_every_pod(services):
    services.configure({"onFailure": "allow"})
    await services.start("gateway")
    await services.until_readyz("gateway", 503)
    assert await services.offer("p") == ALL
    assert (await services.post("preempt", "p"))["NodeNameToMetaVictims"].keys() == {"a1"}


async def test_with_every_filter_down_only_concerned_pods_wait(services):
    await start_ready(services, "watcher", "gateway", "filter", "prioritize")
    await services.until_get("gateway", "v1/summary", 200, "web")

    services.processes["filter"].send_signal(signal.SIGSTOP)
    await services.until_readyz("gateway", 503, "timed out")
    assert await services.offer("stalled") == []
    assert await services.offer("unconcerned", app="late") == ALL
    services.processes["filter"].send_signal(signal.SIGCONT)
    assert await wait_until(lambda: services.offer("resumed"), "the filter to be used again") == ["a1"]

    await services.kill("filter")
    assert await services.offer("concerned") == []
    assert await services.offer("critical", spec=CRITICAL) == []
    assert await services.offer("elsewhere", namespace="other") == ALL

    services.load(RULE)  # The prioritize worker keeps the summary current.
    await services.until_get("prioritize", "v1/summary", 200, "late")
    assert await services.offer("now-concerned", app="late") == []

    await services.kill("prioritize")
    assert await services.offer("concerned") == []
    assert await services.offer("unconcerned", app="other") == ALL
    assert (await services.post("preempt", "p", app="other"))["NodeNameToMetaVictims"].keys() == {"a1"}


async def test_with_no_worker_volcano_is_refused_only_what_a_policy_covers(services):
    services.load(queue_policy({"per": "Queue", "maxRunningJobs": 1}))
    await start_ready(services, "watcher", "gateway", "queue-policy")
    await services.until_get("gateway", "v1/summary", 200, "research")
    await services.kill("queue-policy")

    async def enqueue(queue):
        return await services.send("jobEnqueueable", json={"job": job_info(pod_group("j", queue=queue))})

    async def predicate(pod):
        return await services.send("predicate", json={"task": task(pod), "node": node_info("a1")})

    assert [await enqueue("research"), await enqueue("other")] == [{"status": -1}, {"status": 0}]
    assert (await predicate(pod_manifest("spread")))["code"] == 3
    assert await predicate(pod_manifest("unconcerned", app="other")) == {}
    victims = {"evictor": task(member("new")), "evictees": [task(member("old"), status=RUNNING)]}
    assert await services.send("preemptable", json=victims) == {"status": 0}


async def test_a_relay_forwards_and_outlives_the_gateway(services):
    await services.start("gateway-2")
    await services.until_readyz("gateway-2", 503, "no upstream gateway is ready")
    assert await services.offer("p", to="gateway-2", app="other") == []
    assert await services.offer("own", to="gateway-2", namespace="moorage-system") == ALL

    await start_ready(services, "watcher", "gateway", "filter", "prioritize")
    await services.until_get("gateway-2", "v1/summary", 200, "web")
    assert await services.offer("first", to="gateway-2") == ["a1"]
    assert await services.send("scheduler/predicates", "gateway-2", data=b"{}") == 400

    await services.kill("gateway")
    assert await services.offer("second", to="gateway-2") == []
    assert await services.offer("unconcerned", to="gateway-2", app="other") == ALL
    assert await services.post("priorities", "second", to="gateway-2") == []
    assert await services.post("preempt", "second", to="gateway-2") == {"NodeNameToMetaVictims": {}}
    assert await services.send("scheduler/predicates", "gateway-2", data=b"{}") == 400
