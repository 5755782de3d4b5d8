"""doctor against a real gateway, scheduler and API server."""

import json
import re

import aiohttp
import pytest
from ruamel.yaml import YAML

from moorage.errors import UserError
from moorage_cli.doctor.checks import examine
from moorage_cli.doctor.gateway import Trust, read_gateways
from moorage_cli.doctor.run import gather
from moorage_cli.doctor.scheduler import check_node_cache
from moorage_cli.scheduler_config import SchedulerSettings, kube_scheduler_config
from moorage_cli.shipped import EXAMPLES
from tests.deploy.secured import gateway_of_chart
from tests.e2e.builders import deployment, manifest, node_group, pod, propagation_policy
from tests.e2e.deploy.accounts import NAMESPACE, installed_chart
from tests.e2e.tools.pages import blocks, run
from tests.e2e.topology.agent import grant

STOCK_VOLCANO = "actions: allocate, backfill\ntiers:\n- plugins: [{name: gang}]\n"


async def test_documented_commands_pass_a_sound_cluster_and_name_what_is_then_broken(site, sandbox, tmp_path):
    bare, with_file, _ = blocks("doctor.md")
    await site.add_nodes(a=1)
    await site.create(deployment(1))
    await site.expect(a=1)
    # Those of earlier tests go with their namespaces, which takes a few seconds.
    await site.eventually(lambda: site.client.list("PropagationPolicy"), [])
    await site.eventually(lambda: site.client.list("SpreadPolicy"), [])

    result = await run(bare, tmp_path, sandbox)

    assert (result.returncode, result.stderr) == (0, ""), result.stdout
    passed = {line.split()[1] for line in result.stdout.splitlines() if line.startswith("ok")}
    assert passed >= {"gateway", "cluster", "calls", "node-cache", "sampling", "crds", "permissions"}
    assert "system:serviceaccount:moorage-system:moorage-controller" in result.stdout

    config = kube_scheduler_config(sandbox.moorage.gateway_url, None, SchedulerSettings())
    config["extenders"][0]["httpTimeout"] = "100ms"
    YAML().dump(config, tmp_path / "scheduler.yaml")
    watcher = pod("watcher", serviceAccountName="nobody", schedulerName="none")
    watcher["metadata"]["labels"] = {
        "app.kubernetes.io/name": "moorage",
        "app.kubernetes.io/component": "watcher",
    }
    volumes = [{"name": "config", "configMap": {"name": "own-name"}}]
    await site.create(
        watcher,
        pod("volcano", app="volcano-scheduler", volumes=volumes, schedulerName="none"),
        manifest("v1", "ConfigMap", "own-name", data={"volcano-scheduler.conf": STOCK_VOLCANO}),
        node_group("a"),
        propagation_policy((1, "a"), (1, "absent")),
    )

    result = await run(with_file, tmp_path, sandbox)

    answer = json.loads(result.stdout)
    assert (result.returncode, answer["ok"]) == (1, False)
    faults = [each for each in answer["findings"] if each["level"] in ("warning", "error")]
    assert all(each["fix"] for each in faults)
    for check, words in {
        "timeouts": "httpTimeout is 0.1s",
        "volcano": f"{site.namespace}/own-name: no tier has the extender plugin",
        "permissions": f":{site.namespace}:nobody) may not get persistentvolumeclaims, get pods",
        "policies": f"{site.namespace}/web is invalid: NodeGroup absent does not exist",
    }.items():
        assert any(each["check"] == check and words in each["message"] for each in faults), faults
    await site.client.delete("PropagationPolicy", "web", site.namespace)


async def test_documented_commands_reach_the_charts_gateway(site, sandbox, tmp_path):
    chart = await installed_chart(sandbox.client)
    files = [tmp_path / "gateway" / key for key in ("ca.crt", "tls.crt", "tls.key")]

    async with gateway_of_chart(chart, sandbox.moorage, tmp_path) as ports:
        port = ports[8713]
        result = await run(blocks("doctor.md")[2].replace(":8713", f":{port}"), tmp_path, sandbox)
        untrusted = await read_gateways([f"https://127.0.0.1:{port}"], Trust())
        misnamed = await read_gateways([f"https://127.0.0.1:{port}"], Trust.of(files[0], None))
        plain = await read_gateways([f"http://127.0.0.1:{port}"], Trust())
        named = Trust.of(files[0], f"moorage-gateway.{NAMESPACE}.svc")
        without_token = await read_gateways([f"https://127.0.0.1:{port}"], named)

    assert "MOORAGE_METRICS_TOKEN" in without_token
    assert re.match(r"ok +gateway ", result.stdout), result.stdout + result.stderr
    assert "--tls-ca-file" in untrusted
    assert "mismatch" in misnamed
    assert "https://" in plain
    with pytest.raises(UserError, match="holds no PEM certificate"):
        Trust.of(files[2], None)


async def test_gateway_tells_how_it_was_last_called_and_ignores_dry_runs(site, sandbox):
    body = json.loads((EXAMPLES / "filter.json").read_text())
    body["Pod"]["metadata"]["namespace"] = "kube-system"  # Exempt, so no hold is left behind.
    names = [f"node-{number}" for number in range(7777)]
    whole = {"Pod": body["Pod"], "Nodes": {"items": [{"metadata": {"name": "a"}}]}}

    async def evidence_after(request, query=""):
        url = f"{sandbox.moorage.gateway_url}/scheduler/predicates{query}"
        async with aiohttp.request("POST", url, json=request, raise_for_status=True):
            return await gather([sandbox.moorage.gateway_url], sandbox.api_server.kubeconfig)

    assert check_node_cache(await evidence_after(whole))[0].level == "warning"
    assert check_node_cache(await evidence_after(body, "?dryRun=true"))[0].level == "warning"
    evidence = await evidence_after({"Pod": body["Pod"], "NodeNames": names})
    assert check_node_cache(evidence)[0].level == "ok"
    assert evidence.gateway.largest("moorage_filter_most_candidates") == 7777


async def test_with_few_rights_and_the_wrong_port_it_says_what_it_could_not_check(site, sandbox, tmp_path):
    await grant(site, sandbox.api_server, tmp_path, [])

    findings = examine(
        await gather(
            [sandbox.moorage.gateway_url, sandbox.moorage.urls["watcher"]], tmp_path / "agent.kubeconfig"
        )
    )

    assert (
        f"{sandbox.moorage.urls['watcher']}: what answers there is not Moorage's gateway"
        in findings["gateway"][0].message
    )
    assert "forbidden" in findings["cluster"][0].message
    made = {check for check, found in findings.items() if found[0].level != "skipped"}
    assert made == {"gateway", "cluster", "autoscalers"}
