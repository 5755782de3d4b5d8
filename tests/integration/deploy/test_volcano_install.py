"""`moorage install volcano` on a real API server."""

import asyncio
import json
import subprocess
import uuid
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from moorage.errors import UserError
from moorage_cli.errors import CommandError
from moorage_cli.installer import volcano as volcano_module
from moorage_cli.installer.gateway import Gateway
from moorage_cli.installer.run import Run
from moorage_cli.installer.volcano import Choices, install, keep_installed, show_values, uninstall
from moorage_cli.installer.volcano_config_map import Target
from moorage_cli.installer.volcano_managers import IfManaged
from moorage_cli.sandbox.client import connect
from moorage_cli.waiting import wait_until
from tests.admission_policy import MESSAGE, denying
from tests.e2e.builders import manifest, pod
from tests.e2e.commands import MOORAGE
from tests.unit.deploy.control_plane import UNCHECKED, URL

KEY = "volcano-scheduler.conf"
STOCK = """\
actions: "enqueue, allocate, backfill"
tiers:
- plugins:
  - name: priority
  - name: gang
    enablePreemptable: false
  - name: conformance
- plugins:
  - name: overcommit  # Stock.
  - name: predicates
  - name: proportion
  - name: binpack
"""
INSTALLED = [
    "conformance extender priority gang",
    "overcommit predicates extender proportion binpack extender",
]


class Volcano:
    def __init__(self, client, target):
        self.client, self.target = client, target

    async def install(self, url=URL, run=UNCHECKED, replace=False, secret="", **options):
        gateway = Gateway(url, volcano_secret=secret)
        await install(self.target, gateway, run, Choices(True, replace, **options))

    async def config_map(self):
        return await self.client.get("ConfigMap", self.target.name)

    async def text(self):
        return (await self.config_map())["data"][KEY]

    async def names(self):
        tiers = YAML().load(await self.text())["tiers"]
        return [" ".join(plugin["name"] for plugin in tier["plugins"]) for tier in tiers]

    async def write(self, text):
        await self.client.patch("ConfigMap", self.target.name, {"data": {KEY: text}})


@pytest.fixture
async def volcano(api_server):
    async with connect(api_server) as client:
        name = f"volcano-{uuid.uuid4()}"
        await client.create(manifest("v1", "ConfigMap", name, data={KEY: STOCK}))
        yield Volcano(client, Target(api_server.kubeconfig, "default", name, KEY))


async def test_the_entries_are_added_and_uninstall_restores_the_text(volcano, capsys):
    await volcano.install(run=Run(dry_run=True, wait=True, timeout=0))
    assert "\n+  - name: extender\n" in capsys.readouterr().out
    assert await volcano.text() == STOCK

    await volcano.install("http://elsewhere")
    await volcano.install()
    installed, text = await volcano.config_map(), await volcano.text()
    assert await volcano.names() == INSTALLED
    assert YAML().load(text)["tiers"][-1]["plugins"][-1]["arguments"]["extender.urlPrefix"] == URL
    assert "overcommit  # Stock." in text

    await volcano.install()
    assert await volcano.config_map() == installed

    await uninstall(volcano.target, UNCHECKED)
    assert await volcano.text() == STOCK
    assert "annotations" not in (await volcano.config_map())["metadata"]


async def test_the_secret_is_only_in_the_url_and_can_be_changed(volcano, capsys):
    await volcano.install()
    await volcano.install("http://gateway:8715", secret="tiger/lily@1")
    assert " http://volcano:tiger%2Flily%401@gateway:8715\n" in await volcano.text()
    await volcano.write((await volcano.text()).replace("backfill", "preempt"))

    for run in (Run(dry_run=True, wait=False, timeout=0), UNCHECKED):
        await volcano.install("http://gateway:8715", run, secret="tiger-moth")
    assert " http://volcano:tiger-moth@gateway:8715\n" in await volcano.text()
    assert "tiger" not in repr((await volcano.config_map())["metadata"])

    await uninstall(volcano.target, Run(dry_run=True, wait=False, timeout=0))
    printed = "".join(capsys.readouterr())
    assert "volcano:***@gateway:8715" in printed
    assert "tiger" not in printed
    await uninstall(volcano.target, UNCHECKED)
    assert await volcano.text() == STOCK.replace("backfill", "preempt")


@pytest.mark.parametrize("again", [False, True], ids=["uninstall", "install, then uninstall"])
async def test_later_edits_are_kept(volcano, capsys, again):
    def edit(text):
        return text.replace("enqueue, allocate, backfill", "allocate, preempt").replace(
            "binpack", "nodeorder"
        )

    await volcano.install()
    edited = edit(await volcano.text())
    await volcano.write(edited)
    if again:
        await volcano.install()
        assert "Warning: enqueue is not the first action" in capsys.readouterr().err
        assert await volcano.text() == edited

    await uninstall(volcano.target, UNCHECKED)
    assert await volcano.text() == edit(STOCK)


@pytest.mark.parametrize("upgrade", [False, True], ids=["uninstall", "upgrade, then uninstall"])
@pytest.mark.parametrize("action", ["backfill", "preempt"], ids=["as installed", "edited since"])
async def test_an_install_with_one_entry_is_upgraded_and_removed(volcano, upgrade, action):
    recorded = json.loads((Path(__file__).parent / "volcano_with_one_entry.json").read_text())
    await volcano.client.patch("ConfigMap", volcano.target.name, recorded)
    await volcano.write((await volcano.text()).replace("backfill", action))
    if upgrade:
        await volcano.install()
        assert await volcano.names() == INSTALLED

    await uninstall(volcano.target, UNCHECKED)
    assert await volcano.text() == STOCK.replace("backfill", action)


async def test_tiers_that_cannot_be_made_safe_are_left_alone(volcano):
    theirs = STOCK.replace("backfill", "preempt").replace("    enablePreemptable: false\n", "")
    await volcano.write(theirs)
    before = await volcano.config_map()

    with pytest.raises(UserError, match=r"priority and gang each pick victims.*enablePreemptable: false"):
        await volcano.install()
    assert await volcano.config_map() == before


async def test_the_layout_suits_the_version_in_the_schedulers_image(volcano, capsys):
    await volcano.install()
    assert "Assuming v1.11 or later" in capsys.readouterr().err
    scheduler = pod(volcano.target.name, app="volcano-scheduler")
    scheduler["spec"]["volumes"] = [{"name": "conf", "configMap": {"name": volcano.target.name}}]
    scheduler["spec"]["containers"][0] |= {
        "image": "registry.example:5000/vc-scheduler:v1.9.0@sha256:" + "0" * 64,
        "volumeMounts": [{"name": "conf", "mountPath": "/volcano.scheduler"}],
    }
    await volcano.client.create(scheduler)
    try:
        await volcano.install()
        assert await volcano.names() == ["priority gang conformance extender", INSTALLED[1]]
        await volcano.install(version=(1, 12))
        assert await volcano.names() == INSTALLED
    finally:
        await volcano.client.delete("Pod", volcano.target.name)


async def test_another_extender_is_replaced_only_when_asked(volcano):
    theirs = STOCK + "  - name: extender\n    arguments: {extender.urlPrefix: 'http://theirs'}\n"
    await volcano.write(theirs)

    await uninstall(volcano.target, UNCHECKED)
    with pytest.raises(UserError, match="--replace"):
        await volcano.install()
    assert await volcano.text() == theirs

    await volcano.install(replace=True)
    assert "theirs" not in await volcano.text()
    await uninstall(volcano.target, UNCHECKED)
    assert await volcano.text() == theirs


async def test_a_write_that_an_admission_policy_denies_fails_with_its_message(volcano):
    async with denying(volcano.client, f"request.?name.orValue('') == '{volcano.target.name}'"):
        with pytest.raises(CommandError, match=MESSAGE):
            await volcano.install()
    assert await volcano.text() == STOCK


async def test_a_missing_config_map_is_named(api_server):
    with pytest.raises(UserError, match="no ConfigMap default/absent"):
        await uninstall(Target(api_server.kubeconfig, "default", "absent", KEY), UNCHECKED)

    flags = f"--kubeconfig={api_server.kubeconfig}", "--configmap=absent", "--ignore-not-found"
    await asyncio.to_thread(subprocess.run, [MOORAGE, "uninstall", "volcano", *flags], check=True)


MANAGERS = {
    "Helm": {"annotations": {"meta.helm.sh/release-name": "volcano"}},
    "Argo CD": {"annotations": {"argocd.argoproj.io/tracking-id": "volcano:/ConfigMap:a/b"}},
    "Flux": {"labels": {"kustomize.toolkit.fluxcd.io/name": "volcano"}},
}


@pytest.mark.parametrize("manager", MANAGERS)
async def test_a_config_map_that_a_tool_owns_is_left_to_it_with_the_values_to_set(volcano, capsys, manager):
    await volcano.client.patch("ConfigMap", volcano.target.name, {"metadata": MANAGERS[manager]})
    before, secret = await volcano.config_map(), "tiger-lily-0123456789"

    with pytest.raises(CommandError, match="does not call Moorage yet"):
        await volcano.install(secret=secret)
    await volcano.install(secret=secret, if_managed=IfManaged.SKIP)

    printed = capsys.readouterr()
    assert await volcano.config_map() == before
    assert (f"{manager} owns" in printed.err, secret in printed.out + printed.err) == (True, False)

    # Once the tool has applied the printed values, neither command writes.
    await show_values(volcano.target, Gateway(URL, volcano_secret=secret), Choices(True))
    await volcano.write(YAML().load(capsys.readouterr().out)["custom"]["scheduler_config_override"])
    applied = await volcano.config_map()
    assert (await volcano.names(), secret in await volcano.text()) == (INSTALLED, True)
    await volcano.install(secret=secret)
    with pytest.raises(CommandError, match=f"still calls .* through {manager}"):
        await uninstall(volcano.target, UNCHECKED, URL)
    assert await volcano.config_map() == applied


async def test_argo_cd_is_known_by_its_field_manager_alone(volcano):
    labels = {"metadata": {"labels": {"app.kubernetes.io/instance": "volcano"}}}
    headers = {"Content-Type": "application/merge-patch+json"}
    query = {"fieldManager": "argocd-controller"}
    await volcano.client.request("PATCH", volcano.target.path, params=query, json=labels, headers=headers)

    with pytest.raises(CommandError, match="does not call Moorage yet"):
        await volcano.install()


async def test_entries_that_the_installer_wrote_earlier_are_kept_current_whoever_owns_the_config_map(volcano):
    await volcano.client.patch("ConfigMap", volcano.target.name, {"metadata": MANAGERS["Helm"]})
    await volcano.install("http://old", if_managed=IfManaged.EDIT)

    await volcano.install()
    assert URL in await volcano.text()

    await uninstall(volcano.target, UNCHECKED, URL)
    assert await volcano.text() == STOCK


async def test_entries_that_a_tool_has_taken_over_are_its_own_although_the_receipt_is_left(volcano):
    await volcano.client.patch("ConfigMap", volcano.target.name, {"metadata": MANAGERS["Helm"]})
    await volcano.install(if_managed=IfManaged.EDIT)
    wired = await volcano.text()
    applied = manifest("v1", "ConfigMap", volcano.target.name, data={KEY: wired})
    headers = {"Content-Type": "application/apply-patch+yaml"}
    await volcano.client.request(
        "PATCH", volcano.target.path, params={"fieldManager": "helm"}, json=applied, headers=headers
    )

    with pytest.raises(CommandError, match="still calls"):
        await uninstall(volcano.target, UNCHECKED, URL)
    assert await volcano.text() == wired


async def test_the_watchdog_puts_lost_entries_back_but_not_against_a_tool(volcano, monkeypatch, capsys):
    monkeypatch.setattr(volcano_module, "WATCH_SECONDS", 0.01)
    newer = STOCK.replace("binpack", "nodeorder")

    async def is_back():
        return URL in await volcano.text()

    async def has_noticed():
        return "Helm owns" in capsys.readouterr().err

    await volcano.install()
    watching = asyncio.create_task(keep_installed(volcano.target, Gateway(URL), UNCHECKED, Choices(True)))
    try:
        await volcano.write(newer)
        await wait_until(is_back, "the entries to be back")
        assert "nodeorder" in await volcano.text()

        taken = {"metadata": MANAGERS["Helm"], "data": {KEY: newer}}
        await volcano.client.patch("ConfigMap", volcano.target.name, taken)
        await wait_until(has_noticed, "the watchdog to notice")
        assert await volcano.text() == newer
    finally:
        watching.cancel()
        await asyncio.wait([watching])
