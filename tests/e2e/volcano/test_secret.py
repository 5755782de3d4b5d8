"""A real vc-scheduler on the port that the chart gives it."""

from moorage_cli.volcano_config import volcano_config
from moorage_cli.volcano_secret import with_secret
from tests.deploy.secured import gateway_of_chart, secret_value
from tests.e2e.builders import group, spread_policy
from tests.e2e.deploy.accounts import installed_chart
from tests.e2e.volcano.test_volcano import add_deployment


async def test_volcano_gets_in_with_the_secret_in_its_url(sandbox, site, start_volcano, tmp_path):
    chart = await installed_chart(sandbox.client)
    secret = secret_value(chart, {"name": "moorage-tokens", "key": "volcano-secret"})
    await site.add_nodes(a=1, x=1)
    await site.add_policy(spread_policy(group("a", max=2)))
    await add_deployment(site, 3)

    async with gateway_of_chart(chart, sandbox.moorage, tmp_path) as ports:
        await start_volcano(lambda _: volcano_config(with_secret(f"http://127.0.0.1:{ports[8715]}", secret)))
        await site.expect(a=2, Pending=1)
        assert secret not in repr(await site.rejected_pods(1))
