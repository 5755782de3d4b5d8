"""`moorage install volcano` on a real API server."""

import uuid

import pytest
from ruamel.yaml import YAML

from moorage.errors import UserError
from moorage_cli.errors import CommandError
from moorage_cli.installer.gateway import Gateway
from moorage_cli.installer.run import Run
from moorage_cli.installer.volcano import Target, install, uninstall
from moorage_cli.sandbox.client import connect
from tests.admission_policy import MESSAGE, denying
from tests.e2e.builders import manifest
from tests.unit.deploy.control_plane import UNCHECKED, URL

KEY = "volcano-scheduler.conf"
STOCK = """\
actions: "enqueue, allocate, backfill"
tiers:
- plugins:
  - name: priority
  - name: gang
    enablePreemptable: false
- plugins:
  - name: overcommit  # Stock.
  - name: predicates
  - name: proportion
  - name: binpack
"""


class Volcano:
    def __init__(self, client, target):
        self.client, self.target = client, target

    async def install(self, url=URL, run=UNCHECKED, replace=False, secret=""):
        await install(self.target, Gateway(url, volcano_secret=secret), run, ignorable=True, replace=replace)

    async def config_map(self):
        return await self.client.get("ConfigMap", self.target.name)

    async def text(self):
        return (await self.config_map())["data"][KEY]

    async def write(self, text):
        await self.client.patch("ConfigMap", self.target.name, {"data": {KEY: text}})


@pytest.fixture
async def volcano(api_server):
    async with connect(api_server) as client:
        name = f"volcano-{uuid.uuid4()}"
        await client.create(manifest("v1", "ConfigMap", name, data={KEY: STOCK}))
        yield Volcano(client, Target(api_server.kubeconfig, "default", name, KEY))


async def test_only_the_entry_is_added_and_uninstall_restores_the_text(volcano, capsys):
    await volcano.install(run=Run(dry_run=True, wait=True, timeout=0))
    assert "\n+  - name: extender\n" in capsys.readouterr().out
    assert await volcano.text() == STOCK

    await volcano.install("http://elsewhere")
    await volcano.install()
    installed, conf = await volcano.config_map(), YAML().load(await volcano.text())
    assert conf["tiers"][1]["plugins"].pop(2)["arguments"]["extender.urlPrefix"] == URL
    assert conf == YAML().load(STOCK)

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


async def test_later_edits_are_warned_of_and_kept(volcano, capsys):
    await volcano.install()
    await volcano.write((await volcano.text()).replace("backfill", "preempt"))

    await volcano.install()
    assert "(priority, gang) picks victims" in capsys.readouterr().err
    await uninstall(volcano.target, UNCHECKED)
    assert await volcano.text() == STOCK.replace("backfill", "preempt")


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
