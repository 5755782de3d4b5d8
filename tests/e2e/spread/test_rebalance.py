"""`rebalance: true` moves surplus pods through the Eviction API, so disruption budgets hold."""

from prometheus_client.parser import text_string_to_metric_families

from moorage_cli.waiting import wait_until
from tests.e2e.builders import deployment, group, manifest, spread_policy


async def refused_evictions(api_server):
    async with api_server.session() as session, session.get("/metrics") as response:
        lines = (await response.text()).splitlines()
    evictions = (line for line in lines if line.startswith("apiserver_request_total") and "eviction" in line)
    families = text_string_to_metric_families("\n".join(evictions))
    return sum(
        sample.value for family in families for sample in family.samples if sample.labels["code"] == "429"
    )


async def test_rebalancing_waits_for_the_disruption_budget(sandbox, site):
    await site.add_nodes(a=1, b=1)
    await site.add_policy(spread_policy(group("a", 1), group("b", 0), rebalance=True))
    budget = {"selector": {"matchLabels": {"app": "web"}}, "maxUnavailable": 0}
    await site.create(deployment(6), manifest("policy/v1", "PodDisruptionBudget", "web", spec=budget))
    await site.expect(a=6)
    await site.wait_for_deletion_costs()
    refused_before = await refused_evictions(sandbox.api_server)

    async def was_refused():
        return await refused_evictions(sandbox.api_server) > refused_before

    await site.patch("SpreadPolicy", "web", {"spec": {"groups": [group("a", 1), group("b", 1)]}})

    await wait_until(was_refused, "an eviction that the budget refuses", timeout=30, interval=0.5)
    await site.expect(a=6)
    assert site.history.removed == set()

    await site.patch("PodDisruptionBudget", "web", {"spec": {"maxUnavailable": 1}})

    await site.expect(a=3, b=3)
    assert len(site.history.removed) == 3


async def test_pods_of_a_scheduler_that_never_calls_moorage_stay(sandbox, site):
    (node, _) = await site.add_nodes(a=1, b=1)
    await site.create(deployment(4, schedulerName="without-moorage"))
    await site.expect(Pending=4)
    for each in await site.client.list("Pod", site.namespace):
        name = each["metadata"]["name"]
        binding = {"metadata": {"name": name}, "target": {"kind": "Node", "name": node}}
        await site.client.request(
            "POST", f"/api/v1/namespaces/{site.namespace}/pods/{name}/binding", json=binding
        )
    await site.add_policy(spread_policy(group("a", 1), group("b", 1), rebalance=True))

    async def has_declined():
        lines = (sandbox.api_server.directory / "controller.log").read_text().splitlines()
        return site.history.removed or any(
            "does not call" in each and site.namespace in each for each in lines
        )

    await wait_until(has_declined, "the controller to consider an eviction")
    assert site.history.removed == set()
