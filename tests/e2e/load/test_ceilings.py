"""LoadPolicy under the real scheduler, with a real APIService that lags, drops nodes and answers 503."""

from moorage.cluster.timestamp import timestamp, unix_time
from moorage_cli.waiting import wait_until
from tests.e2e.builders import condition, deployment
from tests.e2e.conftest import STALE_AFTER
from tests.load import ONE_OF_TWO, load_policy
from tests.metrics import metric

SIXTEEN_CPUS = {"cpu": "16"}


async def expect_conditions(site, ready, available):
    async def reasons():
        status = (await site.get("LoadPolicy", "calm")).get("status", {})
        return tuple(condition(status, name).get("reason") for name in ("Ready", "MetricsAvailable"))

    await site.eventually(reasons, (ready, available))


async def expect_gauge(site, sandbox, expected):
    async def gauge():
        return await metric(sandbox.moorage.urls["watcher"], "moorage_metrics_api_up", resource="nodes")

    await site.eventually(gauge, expected)


async def test_a_burst_stops_at_the_ceiling_although_metrics_lag_and_goes_on_as_load_falls(site, usage):
    busy, _ = await site.add_nodes(busy=1, idle=1, resources=SIXTEEN_CPUS)
    usage.lag, usage.of_nodes[busy], usage.of_apps["web"] = 2, {"cpu": 8}, {"cpu": "1700m"}
    await site.add_policy(load_policy(cpu=65))

    await site.create(deployment(12, **ONE_OF_TWO))

    await site.expect(busy=1, idle=6, Pending=5)
    await site.rejected_pods(5)
    assert all("node would pass the CPU ceiling of LoadPolicy calm" in each for each in site.reasons())
    assert site.history.peak["busy"] == 1

    # Were a shown pod still estimated too, fewer would fit. The scheduler sees no event in this change.
    usage.of_nodes[busy] = {"cpu": 3}
    await site.expect(busy=4, idle=6, Pending=2)
    usage.of_apps["web"] = {"cpu": "100m"}

    async def all_are_placed():
        return all("nodeName" in each["spec"] for each in site.history.active())

    await wait_until(all_are_placed, "the estimates to give way to the samples")


async def test_a_node_that_vanishes_stays_shut_for_a_while_and_a_new_node_is_usable_at_once(site, usage):
    hot, other = await site.add_nodes(hot=1, other=1, resources=SIXTEEN_CPUS)
    usage.of_nodes |= {hot: {"cpu": 15}, other: {"cpu": 15}}
    usage.of_apps["web"] = {"cpu": "1700m"}
    await site.add_policy(load_policy(cpu=65))
    usage.dropped |= {hot, f"{site.namespace}-new-002"}

    await site.add_nodes(new=1, resources=SIXTEEN_CPUS)
    await site.create(deployment(7, **ONE_OF_TWO))

    await site.expect(new=6, hot=1)
    (last,) = (each for each in site.history.active() if each["spec"]["nodeName"] == hot)
    created = (await site.get("LoadPolicy", "calm"))["metadata"]["creationTimestamp"]
    assert last["status"].get("startTime", "9") >= timestamp(unix_time(created) + STALE_AFTER - 1)


async def test_without_metrics_pods_are_placed_by_requests_and_the_policy_says_so(sandbox, site, usage):
    (hot,) = await site.add_nodes(hot=1, resources=SIXTEEN_CPUS)
    usage.of_nodes[hot] = {"cpu": 15}
    await site.add_policy(load_policy(cpu=65))
    await site.create(deployment(12, **ONE_OF_TWO))
    await site.rejected_pods(12)
    await expect_gauge(site, sandbox, [1])

    usage.is_down = True
    await expect_conditions(site, "Enforcing", "PollFailed")
    await expect_conditions(site, "NoMetrics", "NoMetrics")
    await expect_gauge(site, sandbox, [0])
    await site.expect(hot=12)

    usage.is_down = False
    await expect_conditions(site, "Enforcing", "Polled")
    await site.scale(13)
    await site.rejected_pods(1)

    await site.client.delete("LoadPolicy", "calm")
    await site.expect(hot=13)
    await expect_gauge(site, sandbox, [])


async def test_a_cluster_without_metrics_server_is_told_to_install_it(site):
    await site.add_nodes(a=1)

    status = await site.add_policy(load_policy(cpu=1))
    await site.create(deployment(2, **ONE_OF_TWO))

    assert condition(status, "Ready")["status"] == "False"
    assert "is metrics-server installed?" in condition(status, "Ready")["message"]
    await site.expect(a=2)


async def test_a_policy_without_ceilings_prefers_the_node_that_is_really_idle(site, usage):
    busy, _ = await site.add_nodes(busy=1, idle=1)
    usage.of_nodes[busy] = {"cpu": 30, "memory": "100Gi"}
    await site.add_policy(load_policy() | {"spec": {"podSelector": {}}})
    await expect_conditions(site, "Enforcing", "Polled")

    apps = [f"app-{number}" for number in range(6)]
    await site.create(*(deployment(1, app=app, **ONE_OF_TWO) for app in apps))

    for app in apps:
        await site.expect(app, idle=1)
