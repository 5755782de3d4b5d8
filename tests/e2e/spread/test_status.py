"""What a SpreadPolicy says about itself, and what an invalid or audited one leaves alone."""

from moorage_cli.sandbox.placements import DELETION_COST
from tests.e2e.builders import GROUP, condition, deployment, group, spread_policy


async def test_status_shows_wanted_and_actual_pods_per_group(site):
    await site.add_nodes(a=2)
    await site.add_nodes(b=1, room=6)
    await site.add_policy(spread_policy(group("a", 3), group("b", 7)))

    async def status():
        return (await site.get("SpreadPolicy", "web"))["status"]

    async def headline():
        now = await status()
        return (
            now.get("summary"),
            condition(now, "Ready").get("status"),
            condition(now, "Balanced").get("status"),
        )

    await site.create(deployment(10))

    await site.expect(a=3, b=6, Pending=1)
    await site.eventually(headline, ("a 3/3, b 6/7", "True", "False"))
    counts = [{"name": "a", "wanted": 3, "actual": 3}, {"name": "b", "wanted": 7, "actual": 6}]
    assert (await status())["groups"] == [counts[0] | {"nodes": 2}, counts[1] | {"nodes": 1}]
    assert (await status())["workloads"] == [
        {"kind": "Deployment", "name": "web", "replicas": 10, "groups": counts}
    ]

    await site.add_nodes(b=1)
    await site.eventually(headline, ("a 3/3, b 7/7", "True", "True"))


async def test_invalid_policy_says_why_and_affects_only_its_own_pods(site):
    await site.add_nodes(a=1, b=1)
    await site.add_policy(spread_policy(group("a", 1), group("b", 3), app="governed"))

    ready = condition(await site.add_policy(spread_policy(group("a"), overflowAfter="9" * 30 + "h")), "Ready")
    await site.create(
        deployment(2), deployment(4, app="governed"), deployment(2, app="free", nodeSelector={GROUP: "a"})
    )

    assert (ready["status"], ready["reason"]) == ("False", "Invalid")
    assert "overflowAfter" in ready["message"]
    await site.expect("governed", a=1, b=3)
    await site.expect("free", a=2)
    assert all("invalid" in message for message in (await site.rejected_pods(2)).values())

    await site.patch(
        "SpreadPolicy", "web", {"spec": {"groups": [group("a"), group("b")], "overflowAfter": None}}
    )
    await site.expect(a=1, b=1)


async def test_audit_reports_and_changes_nothing(site):
    await site.add_nodes(b=1)
    await site.add_policy(spread_policy(group("a", 1), group("b", 0), mode="Audit", rebalance=True))

    async def summary():
        return (await site.get("SpreadPolicy", "web"))["status"].get("summary")

    async def audit():
        found = (await site.get("SpreadPolicy", "web"))["status"]["audit"]
        return found["move"], found["strand"], [each["name"] for each in found["workloads"]]

    await site.create(deployment(4))

    await site.expect(b=4)
    await site.eventually(audit, (0, 4, ["web"]))
    await site.add_nodes(a=1)
    await site.eventually(summary, "a 0/4, b 4/0")
    await site.eventually(audit, (4, 0, ["web"]))
    # By the time Moorage has ranked and moved a later, enforced workload, it would have done so to this one.
    await site.add_policy(spread_policy(group("b"), app="enforced", rebalance=True))
    await site.create(deployment(2, app="enforced"))
    await site.expect("enforced", b=2)
    await site.wait_for_deletion_costs("enforced")
    await site.patch("SpreadPolicy", "enforced", {"spec": {"groups": [group("a"), group("b", 0)]}})
    await site.expect("enforced", a=2)
    assert not any(name.startswith("web-") for name in site.history.removed)
    assert not any(
        DELETION_COST in pod["metadata"].get("annotations", {}) for pod in site.history.active("web")
    )
