"""A PlacementRule and an installed plugin, under the real kube-scheduler."""

import subprocess
import sys
from asyncio import to_thread
from collections import Counter
from pathlib import Path

from moorage_cli.sandbox.control_loops import run_scheduler
from moorage_cli.scheduler_config import SchedulerSettings
from moorage_cli.stack.plan import StackSettings
from moorage_cli.stack.run import run_stack
from tests.e2e.builders import condition, deployment, manifest
from tests.e2e.commands import CHECKOUT, MOORAGE

PLUGIN = CHECKOUT / "examples" / "gpu-memory-plugin"


async def test_a_rule_reports_its_error_and_once_corrected_places_its_pods(site):
    await site.add_nodes(a=1, b=1, labels={"size": "16"})
    await site.add_nodes(c=1, labels={"size": "80"})
    spec = {"podSelector": {"matchLabels": {"app": "web"}}, "require": 'int(node.lables["size"]) > 40'}
    try:
        status = await site.add_policy(manifest("moorage.dev/v1alpha1", "PlacementRule", "large", spec=spec))
        assert condition(status, "Ready")["message"].startswith("spec.require: node.lables does not exist")
        await site.create(deployment(4))
        await site.rejected_pods(4)
        await site.patch("PlacementRule", "large", {"spec": {"require": 'int(node.labels["size"]) > 40'}})
        await site.expect(c=4)
    finally:
        await site.client.delete("PlacementRule", "large")


async def test_the_example_plugin_is_installed_and_keeps_a_burst_exact(sandbox, site, tmp_path, monkeypatch):
    install = [Path(sys.executable).with_name("uv"), "pip", "install", "--python", sys.executable]
    await to_thread(subprocess.run, [*install, "--target", tmp_path / "packages", PLUGIN], check=True)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "packages"))
    explain = [MOORAGE, "explain", "train", "--cluster", PLUGIN / "cluster.yaml"]
    explained = await to_thread(subprocess.check_output, explain, text=True)
    assert explained.partition("\n\nNote:")[0] in (CHECKOUT / "docs/plugins.md").read_text()

    server = sandbox.api_server
    settings = StackSettings(kubeconfig=server.kubeconfig, replicas=2, log_directory=tmp_path)
    scheduler = SchedulerSettings(name="with-plugin", ignorable=False)
    async with run_stack(settings) as moorage, run_scheduler(server, moorage.gateway_url, scheduler):
        await site.add_nodes(a=20, labels={"example.com/gpu-memory": "16Gi"})
        await moorage.wait_ready(120)
        burst = deployment(50, schedulerName=scheduler.name)
        burst["spec"]["template"]["metadata"]["annotations"] = {"example.com/gpu-memory": "8Gi"}
        await site.create(burst)
        await site.expect(a=40, Pending=10)
        await site.rejected_pods(10)
    per_node = Counter(pod["spec"].get("nodeName") for pod in site.history.active())
    assert (per_node.pop(None), set(per_node.values())) == (10, {2})


async def test_the_documented_limit_per_rack_is_exact_in_a_burst(sandbox, site, tmp_path, monkeypatch):
    package = tmp_path / "packages" / "rack_power-1.dist-info"
    package.mkdir(parents=True)
    (package / "METADATA").write_text("Name: rack-power\nVersion: 1\n")
    (package / "entry_points.txt").write_text(
        "[moorage.policies]\npower = tests.documented_plugin:RackPower\n"
    )
    monkeypatch.setenv("PYTHONPATH", f"{package.parent}:{CHECKOUT}")
    server, scheduler = sandbox.api_server, SchedulerSettings(name="with-racks")
    settings = StackSettings(kubeconfig=server.kubeconfig, replicas=2, log_directory=tmp_path)
    async with run_stack(settings) as moorage, run_scheduler(server, moorage.gateway_url, scheduler):
        for rack in "abc":
            await site.add_nodes(**{rack: 4}, labels={"example.com/rack": rack})
        await moorage.wait_ready(120)
        burst = deployment(30, schedulerName=scheduler.name)
        burst["spec"]["template"]["metadata"]["annotations"] = {"example.com/watts": "200"}
        await site.create(burst)
        await site.expect(a=5, b=5, c=5, Pending=15)
        await site.rejected_pods(15)
        await site.expect(a=5, b=5, c=5, Pending=15)
