"""The relay that the installer puts beside a scheduler whose extender is not ignorable."""

import json
from pathlib import Path

import pytest
import trustme
import typer
import yaml

from moorage.errors import UserError
from moorage.features.registry import load_config
from moorage_cli.installer.gateway import Gateway
from moorage_cli.installer.relay import RelayPod
from moorage_cli.installer.run import Run
from moorage_cli.main import build_app
from tests.running import FIXTURES
from tests.unit.deploy.control_plane import IMAGE, URL, ControlPlane, edit, kubeadm_manifest, load, prefixes

RELAYED = "https://127.0.0.1:8716/scheduler"


@pytest.fixture
def node(tmp_path):
    return ControlPlane(tmp_path / "kubernetes")


@pytest.fixture
def secured(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca")
    authority.issue_cert("scheduler").private_key_and_cert_chain_pem.write_to_path(tmp_path / "pair")
    return Gateway(
        "https://10.96.0.13:8713", tmp_path / "ca", tmp_path / "pair", tmp_path / "pair", "gateway"
    )


def run_command(node, *flags):
    arguments = ["install", "static-pod", f"--url={URL}", f"--kubernetes-dir={node.directory}", "--no-wait"]
    typer.main.get_command(build_app()).main([*arguments, *flags], standalone_mode=False)


def changed(before, after):
    return {path.name for path in before.keys() | after.keys() if before.get(path) != after.get(path)}


def test_by_default_the_scheduler_depends_on_a_relay_that_has_the_settings(node, tmp_path, monkeypatch):
    monkeypatch.setenv("MOORAGE_NAMESPACE", "no")
    (tmp_path / "settings").write_text("exemptNamespaces: ['on']\nonFailure: allow\nmaxStateAge: 2m\n")

    run_command(node, f"--image={IMAGE}", f"--config={tmp_path / 'settings'}")

    (entry,) = load(node.config)["extenders"]
    assert (entry["urlPrefix"], entry["ignorable"]) == (RELAYED, False)
    pod = yaml.safe_load(node.relay.read_text())
    (container,) = pod["spec"]["containers"]
    assert (container["image"], pod["spec"]["hostNetwork"]) == (IMAGE, True)
    assert {"--host=127.0.0.1", f"--upstream-url={URL}"} <= set(container["args"])
    assert container["env"] == [{"name": "MOORAGE_NAMESPACE", "value": "no"}]
    settings = load_config(node.directory / "moorage/relay/config.yaml")
    assert (settings.exempt_namespaces, settings.on_failure) == ({"kube-system", "no", "on"}, "allow")
    assert settings.max_state_age == 120


def test_ignorable_wires_the_gateway_directly_and_removes_the_relay(node, tmp_path):
    direct = ControlPlane(tmp_path / "direct")
    run_command(direct, "--ignorable")
    run_command(node)
    assert node.relay.exists()

    run_command(node, "--ignorable")

    assert prefixes(node.config) == [f"{URL}/scheduler"]
    assert {path.name for path in node.tree()} == {path.name for path in direct.tree()}


async def test_each_side_sees_only_its_own_keys_and_none_is_printed(node, secured, capsys):
    await node.install(secured, run=Run(dry_run=True, wait=False, timeout=0), ignorable=False)
    assert "PRIVATE KEY" not in capsys.readouterr().out

    await node.install(secured, ignorable=False)

    keys = {path for path, content in node.tree().items() if content and b"PRIVATE KEY" in content}
    assert {path.stat().st_mode & 0o777 for path in keys} == {0o600}
    assert [path.name for path in keys if path.parent == node.config.parent] == ["relay-client.key"]
    named = [Path(word.partition("=")[2]) for word in node.relay_arguments() if "-file=" in word]
    assert len(named) == 6
    assert all(file.is_file() for file in named)


async def test_a_second_run_changes_nothing_and_an_upgrade_leaves_the_scheduler_alone(node, secured):
    original = node.tree()
    await node.install(ignorable=False)
    installed = node.tree()

    await node.install(ignorable=False)
    assert node.tree() == installed

    await node.install(secured, ignorable=False)
    assert changed(installed, node.tree()) == {
        node.relay.name,
        "upstream-ca.crt",
        "upstream.crt",
        "upstream.key",
    }

    await node.install(ignorable=False, relay=RelayPod("example.com/moorage:2"))
    assert changed(installed, node.tree()) == {node.relay.name}

    await node.uninstall()
    assert node.tree() == original


async def test_a_lost_key_renews_both_sides(node):
    await node.install(ignorable=False)
    installed = node.tree()
    (node.directory / "moorage/relay/tls.key").unlink()

    await node.install(ignorable=False)

    assert changed(installed, node.tree()) >= {node.manifest.name, node.relay.name, "relay-ca.crt", "tls.crt"}


async def test_the_relay_outlives_a_kubeadm_upgrade_that_keeps_the_config(node):
    await node.install(ignorable=False)
    relay, directory = node.relay.read_bytes(), "/etc/kubernetes/moorage/scheduler"
    upgraded = kubeadm_manifest(flags=[f"--config={directory}/config.yaml"], mounts={directory: directory})
    node.manifest.write_text(upgraded)

    await node.install(ignorable=False)
    assert (node.relay.read_bytes(), prefixes(node.config)) == (relay, [RELAYED])

    await node.uninstall()
    assert (node.relay.exists(), prefixes(node.config)) == (False, [])


async def test_uninstall_removes_a_relay_that_no_scheduler_was_pointed_at(node, tmp_path):
    """An installer that is killed while it waits for the relay leaves that."""
    original, other = node.tree(), ControlPlane(tmp_path / "other")
    await other.install(ignorable=False)
    other.relay.rename(node.relay)

    await node.uninstall()

    assert node.tree() == original


@pytest.mark.parametrize("is_edited", [False, True])
@pytest.mark.parametrize("fixture", ["installer.json", "installer-stock.json"])
async def test_an_install_of_the_first_release_gains_a_relay_and_is_still_undone(
    tmp_path, fixture, is_edited
):
    trees = json.loads((FIXTURES / "v1" / fixture).read_text())
    node = ControlPlane(tmp_path, files=trees["installed"])
    if is_edited:
        edit(node.manifest, "cpu: 100m", "cpu: 2")

    await node.install(ignorable=False)
    config = tmp_path / "own/own.yaml" if "own/own.yaml" in trees["before"] else node.config
    assert (prefixes(config), node.relay.exists()) == ([RELAYED], True)
    assert not node.config.with_name("ca.crt").exists()

    await node.uninstall()
    if is_edited:
        edit(node.manifest, "cpu: 2", "cpu: 100m")
    left = {str(path.relative_to(tmp_path)): data.decode() for path, data in node.tree().items() if data}
    assert left == trees["before"]


@pytest.mark.parametrize("image", ["", "a b", "a\nkind: x"])
def test_a_bad_image_is_refused(image):
    with pytest.raises(UserError, match="--image"):
        RelayPod(image)
