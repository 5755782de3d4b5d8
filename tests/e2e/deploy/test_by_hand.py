"""The documented steps for a scheduler that the installer cannot edit."""

import re

from moorage_cli.ports import free_port
from moorage_cli.sandbox.control_loops import run_scheduler_with
from tests.deploy.secured import gateway_of_chart
from tests.e2e.builders import deployment, group, spread_policy
from tests.e2e.commands import MOORAGE, launch
from tests.e2e.deploy.accounts import installed_chart
from tests.e2e.tools.pages import blocks, run


async def test_the_scheduler_reaches_the_charts_gateway_through_the_documented_relay(sandbox, site, tmp_path):
    await site.add_nodes(a=1, b=1)
    await site.add_policy(spread_policy(group("a", 7), group("b", 1)))

    async with gateway_of_chart(await installed_chart(sandbox.client), sandbox.moorage, tmp_path) as ports:
        here = {
            "/etc/moorage": tmp_path / "etc",
            "/var/lib/rancher/NAME/server/cred/scheduler.kubeconfig": sandbox.api_server.kubeconfig,
            "8716": free_port(),
            "10.43.0.13:8713": f"127.0.0.1:{ports[8713]}",
            "moorage scheduler-config": "moorage scheduler-config --scheduler-name by-hand",
            "moorage gateway": f"exec {MOORAGE} gateway",
        }
        pattern = re.compile("|".join(map(re.escape, here)))
        prepare, start = (
            pattern.sub(lambda found: str(here[found[0]]), each) for each in blocks("installer.md")[-2:]
        )
        result = await run(prepare, tmp_path, sandbox)
        assert result.returncode == 0, result.stderr

        flags = {"config": tmp_path / "etc/scheduler.yaml"}
        async with launch(tmp_path, "-c", start, program="sh") as relay:
            await relay.printed("is ready")
            async with run_scheduler_with(sandbox.api_server, flags, "by-hand"):
                await site.create(deployment(8, schedulerName="by-hand"))
                await site.expect(a=7, b=1)
