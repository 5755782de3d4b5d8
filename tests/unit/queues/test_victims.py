from msgspec.structs import replace

from moorage.cluster.kinds import SOURCE, SOURCE_KEY
from moorage.cluster.source import SourceStatus
from moorage.features.queues.records import EVICTIONS, Eviction
from moorage.features.queues.victims import OVER_BUDGET, SYSTEM_POD, TOO_YOUNG, rule_on
from moorage.features.registry import reduce_manifest
from tests.volcano import member, pod_group, queue_policy
from tests.world import World


def evictee(number, started="00:00:01", job="low", **fields):
    made = member(job, number, on="n1", status={"startTime": f"1970-01-01T{started}Z"})
    return replace(reduce_manifest(made)[2], **fields)


def world(*more, **preemption):
    return World(
        pod_group("low"), pod_group("free", queue="other"), queue_policy(preemption=preemption), *more
    )


def test_a_pod_is_protected_until_it_has_had_its_minimum_runtime():
    pods = [evictee(0, "00:50:00"), evictee(1, "00:50:01"), evictee(2, "00:59:59", job="free")]
    assert rule_on(pods, world(minRuntime="10m").cluster, 3600).protected == {"low-1": TOO_YOUNG}


def test_the_budget_goes_to_the_lowest_priority_and_then_the_youngest():
    pods = [evictee(0, priority=1), evictee(1), evictee(2, "00:01:00"), evictee(3, priority=-1)]
    result = rule_on(pods, world(maxEvictions=2).cluster, 3600)
    assert result.protected == {"low-0": OVER_BUDGET, "low-1": OVER_BUDGET}


def test_in_reclaim_the_budget_goes_first_to_the_pods_that_a_gang_can_spare():
    whole, elastic = [evictee(0, priority=-1)], [evictee(number, job="elastic") for number in (2, 0, 1)]
    cluster = world(pod_group("elastic", members=2), maxEvictions=1)
    for pod in whole + elastic:
        cluster.put(pod)

    def charged(**options):
        return [pod.name for pod, _, _ in rule_on(whole + elastic, cluster.cluster, 3600, **options).charged]

    assert (charged(reclaiming=True), charged()) == (["elastic-2"], ["low-0"])


def test_the_budget_is_not_spent_on_a_pod_that_conformance_spares():
    pods = [evictee(0, namespace="kube-system", priority=-1), evictee(1)]
    cluster = world(
        pod_group("low") | {"metadata": {"name": "low", "namespace": "kube-system"}}, maxEvictions=1
    )
    assert rule_on(pods, cluster.cluster, 3600).protected == {"low-0": SYSTEM_POD}


def test_a_charge_counts_once_and_for_the_window():
    cluster = world(maxEvictions=1, window="1h").cluster
    cluster.put(EVICTIONS, "low-0", Eviction(1, "research", "default/low-0", "low-0", 100, 110, 3700))
    assert set(rule_on([evictee(0), evictee(1)], cluster, 104).protected) == {"low-1"}
    assert rule_on([evictee(1)], cluster, 3699).protected
    assert not rule_on([evictee(1)], cluster, 3700).protected


def test_a_pod_that_was_spared_gives_its_charge_back():
    spared, charge = world(), Eviction(1, "research", "default/low-0", "low-0", 100, 110, 3700)

    def is_over(moment):
        spared.cluster.put(SOURCE, SOURCE_KEY, SourceStatus("open", moment, live=True))
        return charge.is_over(spared.cluster, moment)

    spared.put(evictee(0))
    assert (is_over(109), is_over(110)) == (False, True)
    spared.put(evictee(0, deleting=True))
    assert (is_over(110), is_over(3700)) == (False, True)


def test_an_offer_that_takes_the_whole_budget_is_not_renewed_and_then_others_go_first():
    cluster = world(maxEvictions=1).cluster
    cluster.put(EVICTIONS, "low-0", Eviction(1, "research", "default/low-0", "low-0", 100, 110, 3700))
    assert rule_on([evictee(0)], cluster, 105).protected
    cluster.put(EVICTIONS, "low-0", None)
    assert set(rule_on([evictee(0), evictee(1)], cluster, 111, resting={"low-0"}).protected) == {"low-0"}
