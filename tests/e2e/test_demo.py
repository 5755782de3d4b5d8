"""`moorage demo` keeps its sandbox on request, fails when a scene does, and cleans up however it ends."""

import io
import os
import re
import signal
import subprocess
from asyncio import to_thread

import pytest
from rich.console import Console

from moorage_cli.demo.stage import DemoStage
from moorage_cli.errors import CommandError
from moorage_cli.sandbox.usage import MadeUpUsage
from moorage_cli.waiting import wait_until
from tests.e2e.builders import GROUP
from tests.e2e.commands import CHECKOUT, launch, wait_until_gone
from tests.e2e.installing import built_wheel, install
from tests.e2e.tools.pages import blocks


async def test_kept_sandbox_answers_the_printed_and_the_documented_commands_until_ctrl_c(tmp_path):
    """From an installed wheel, so that the one full run also shows that the wheel lacks nothing."""
    installed = install(built_wheel(tmp_path / "dist"), tmp_path / "environment")
    own_kubeconfig = tmp_path / "own-kubeconfig"
    own_kubeconfig.write_text("not even YAML: [")

    async with launch(tmp_path, "demo", "--keep", program=installed, KUBECONFIG=str(own_kubeconfig)) as demo:
        exports = await demo.printed(
            r"(?s)In another terminal:\n(.*)  kubectl get .*moorage state\n", timeout=240
        )

        async def run(commands):
            shell = ["sh", "-ec", exports + commands]
            return await to_thread(
                subprocess.check_output, shell, text=True, cwd=CHECKOUT, env={"HOME": str(tmp_path)}
            )

        table = await run("kubectl get spreadpolicies")
        tutorial = await run("\n".join(blocks("tutorial.md")[1:]))
        pages = {
            page: await run("\n".join(blocks(f"{page}.md"))) for page in ("explain", "rules", "compatibility")
        }
        doctor = await run("moorage doctor")
        children = demo.children()
        os.kill(demo.process.pid, signal.SIGINT)

        assert await demo.process.wait() == 0
    assert str(installed.parent) in exports
    assert re.search(r"zone-a +100 .*\n +zone-b +60 .*\n +zone-c +40 ", demo.output)
    assert re.search(r"web +Enforce +Scheduling +True .* zone-a 25/25, zone-b 15/15, zone-c 10/10", table)
    assert re.search(r"default/shop +on-demand +3/3", tutorial)
    assert re.search(r"default/shop +spot +7/7", tutorial)
    assert "node's group is at its max" in tutorial
    assert "PlacementRule training reads a key that is missing: gpu-memory" in pages["explain"]
    assert re.search(r"training +Enforce +True", pages["rules"])
    assert re.search(r"(?m)^ok +calls ", doctor)
    assert '"capacity":"spot"' in pages["compatibility"]
    await wait_until_gone(children)
    assert "Traceback" not in demo.output
    assert not list(tmp_path.glob("moorage-demo-*"))
    assert own_kubeconfig.read_text() == "not even YAML: ["


@pytest.mark.parametrize(
    ("ending", "exit_code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)], ids=["Ctrl-C", "kill -9"]
)
async def test_demo_that_is_cut_short_leaves_no_process(tmp_path, ending, exit_code):
    async with launch(tmp_path, "demo") as demo:

        async def api_server():
            return demo.child("kube-apiserver")

        await wait_until(api_server, "the demo to start its API server")
        children = demo.children()
        os.kill(demo.process.pid, ending)

        assert await demo.process.wait() == exit_code
    await wait_until_gone(children)
    assert "Traceback" not in demo.output


async def test_scene_fails_if_pods_are_not_where_it_expects_them(site):
    stage = DemoStage(site.client, Console(file=io.StringIO()), MadeUpUsage(site.client), patience_seconds=0)

    with pytest.raises(CommandError, match="the pods of absent should have ended as"):
        await stage.expect_pods("absent", GROUP, {"a": 1})
