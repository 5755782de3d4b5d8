"""One run, since each starts a sandbox: the docs' example, a real dump and an awkward one together."""

import re
from pathlib import Path

from moorage_cli.sandbox.nodes import made_up_node
from tests.e2e.builders import deployment, group, job, spread_policy
from tests.e2e.commands import CHECKOUT
from tests.e2e.tools.pages import blocks, run

HERE = Path(__file__).parent


def section(report, title):
    return next((each for each in report.split("\n\n") if each.startswith(f"{title}\n")), "")


async def test_change_is_played_on_a_dump_and_the_real_cluster_stays_as_it_was(site, sandbox, tmp_path):
    await site.add_nodes(a=1, b=1)
    await site.add_policy(spread_policy(group("a", 3), group("b", 1), app="api"))
    await site.create(deployment(8, app="api"), job(2, app="batch"))
    await site.expect("api", a=6, b=2)
    await site.eventually(lambda: active_pods(site, "batch"), 2)
    example, dump = blocks("simulate.md")
    assert (await run(dump, tmp_path, sandbox)).stderr == ""
    (tmp_path / "examples").symlink_to(CHECKOUT / "examples")
    (tmp_path / "down.yaml").write_text(
        f"{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: api, namespace: {site.namespace}}},"
        f" spec: {{replicas: 4}}}}\n---\n{made_up_node('added', {'capacity': 'spot'}, {'pods': '0'})}"
    )
    more = f"down.yaml {HERE}/awkward_change.yaml --cluster dump.json {HERE}/awkward_dump.yaml"
    more += " --scheduler-name default-scheduler"  # It is wired by hand, which no dump shows.

    result = await run(f"{example} {more}", tmp_path, sandbox)

    report = result.stdout
    charts = len(
        await site.client.list("Pod", "moorage-system")
    )  # They wait for a scheduler that never comes.
    summary = f"12 placed, 5 removed, {3 + charts} Pending."
    assert (result.returncode, report.partition("\n")[0]) == (1, summary), report + result.stderr
    web, (documented,) = section(report, "Deployment default/web"), blocks("simulate.md", "text")
    assert re.search(r"  groups .*", documented)[0] in web
    assert re.search(r"placed +9: ", web)
    assert re.search(r"Pending +2: 0/9 nodes are available: 1 Too many pods, .*group is at its max", web)
    assert re.search(
        r"removed +4: .*\n +groups +a 3/3, b 1/1", section(report, f"Deployment {site.namespace}/api")
    )
    assert section(report, "StatefulSet shop/db").splitlines()[1:] == ["  placed   1: 1 on disks"]
    assert "1 on disks" in section(report, "Pod shop/reader")
    assert "1 on full" in section(report, "Pod shop/urgent")
    assert "removed  1: 1 on full" in section(report, "ReplicationController shop/filler")
    assert "Not simulated: it asks for the scheduler volcano" in section(report, "Pod research/training")
    assert "no PriorityClass with name urgnet" in section(report, "Deployment shop/typo")
    assert "Skipped in the dump: 1 ValidatingWebhookConfiguration" in report
    assert "Placing pods" in result.stderr
    assert not list(tmp_path.glob("moorage-simulate-*"))
    assert (await site.get("Deployment", "api"))["spec"]["replicas"] == 8


async def active_pods(site, app):
    return sum(bool(pod["spec"].get("nodeName")) for pod in site.history.active(app))
