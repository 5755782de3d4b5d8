"""A PlacementRule's limit under the real scheduler, with two replicas of the filter."""

from contextlib import suppress

from moorage.kube.api import ApiError
from tests.e2e.builders import deployment, manifest, pod
from tests.load import RACK, WATTS, rack_limit, sized


def drawing(watts, made):
    metadata = made["metadata"] if made["kind"] == "Pod" else made["spec"]["template"]["metadata"]
    metadata["annotations"] = {WATTS: str(watts)}
    return made


async def test_a_burst_fills_each_rack_to_its_limit_although_the_watch_lags(sandbox, site):
    for rack in "ab":
        await site.add_nodes(labels={RACK: rack}, **{rack: 3})
    await site.add_nodes(unracked=1)
    await site.add_policy(rack_limit(12000))
    sandbox.watch_proxy.delay = 0.2

    await site.create(drawing(-1, pod("forged")), drawing(2500, deployment(12)))

    await site.expect(a=4, b=4, Pending=5)
    assert "is not a number of 0 or more" in (await site.rejected_pods(5))["forged"]
    assert (site.history.peak["a"], site.history.peak["b"]) == (4, 4)

    await site.patch("PlacementRule", "power", {"spec": {"limit": {"max": 12500}}})
    await site.expect(a=5, b=5, Pending=3)

    async def fullest():
        return (await site.get("PlacementRule", "power"))["status"]["fullest"]

    await site.eventually(fullest, [{"value": "a", "used": 12500}, {"value": "b", "used": 12500}])


async def test_preemption_evicts_only_where_that_frees_the_limit(site):
    (a,), (a2,), (b,) = [
        await site.add_nodes(labels={RACK: name[0]}, **{name: 1}) for name in ("a", "a2", "b")
    ]
    with suppress(ApiError):  # An earlier run has made it.
        await site.create(manifest("scheduling.k8s.io/v1", "PriorityClass", "rack-urgent", value=1000))
    await site.add_policy(rack_limit(1000))
    whole_node, urgent = sized({"cpu": "32"}), {"priorityClassName": "rack-urgent"}
    await site.create(
        drawing(100, pod("frees-little", nodeName=a, **whole_node)),
        drawing(900, pod("stays", nodeName=a2, **whole_node, **urgent)),
        drawing(1000, pod("frees-enough", nodeName=b, **whole_node)),
    )

    await site.create(drawing(800, pod("urgent", **whole_node, **urgent)))

    async def placed():
        return (await site.get("Pod", "urgent"))["spec"].get("nodeName")

    await site.eventually(placed, b)
    assert site.history.removed == {"frees-enough"}
