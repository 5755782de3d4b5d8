"""What the installer writes, and what uninstalling leaves."""

import json

import pytest
import trustme

from moorage_cli.installer.gateway import Gateway
from moorage_cli.installer.run import Run
from tests.unit.deploy.control_plane import URL, ControlPlane, edit, kubeadm_manifest, load, prefixes

OURS = f"{URL}/scheduler"
GPUS = "http://gpus.example/scheduler"
OPEN_LOCAL = "http://open-local-scheduler-extender.kube-system:23000/scheduler"
OWN_FLAG = "--config=/etc/kubernetes/moorage/scheduler/config.yaml"
EXISTING = f"""\
# Ask the platform team first.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
    -   schedulerName: default-scheduler  # Everyone's.
extenders:
    -   urlPrefix: "{OPEN_LOCAL}"
        filterVerb: predicates
    -   urlPrefix: {GPUS}
        bindVerb: bind
"""


@pytest.fixture
def stock(tmp_path):
    return ControlPlane(tmp_path)


@pytest.fixture
def configured(tmp_path):
    """Its scheduler has a configuration already, under another path than on the node."""
    flags = ["--config=/unused.yaml", "--config", "/conf/own.yaml"]
    manifest = kubeadm_manifest(flags=flags, mounts={"/conf": "/etc/kubernetes/scheduling"})
    node = ControlPlane(tmp_path, manifest, {"scheduling/own.yaml": EXISTING})
    node.config = tmp_path / "scheduling/own.yaml"
    return node


@pytest.mark.parametrize(
    ("version", "api_version"),
    [
        ("1.19.0", "v1beta1"),
        ("1.21.9", "v1beta1"),
        ("1.22.1", "v1beta2"),
        ("1.23.0", "v1beta3"),
        ("1.24.17", "v1beta3"),
        ("1.25.3", "v1"),
        ("1.34.3-eks-1@sha256:00", "v1"),
    ],
)
async def test_the_format_follows_the_image(tmp_path, version, api_version):
    node = ControlPlane(tmp_path, kubeadm_manifest(version))
    await node.install()

    assert load(node.config)["apiVersion"] == f"kubescheduler.config.k8s.io/{api_version}"
    assert node.command()[-1] == OWN_FLAG


async def test_old_schedulers_get_a_policy(tmp_path):
    node = ControlPlane(tmp_path, kubeadm_manifest("1.18.20"))
    await node.install()

    policy = json.loads(node.config.with_name("policy.json").read_text())
    assert (policy["kind"], policy["extenders"][0]["httpTimeout"]) == ("Policy", 5_000_000_000)
    assert node.command()[-1] == "--policy-config-file=/etc/kubernetes/moorage/scheduler/policy.json"


@pytest.mark.parametrize("version", ["1.25.3", "1.34.3"])
async def test_the_manifest_only_gains_lines(tmp_path, version):
    node = ControlPlane(tmp_path, kubeadm_manifest(version))
    node.manifest.chmod(0o640)
    await node.install()

    lines = iter(node.manifest.read_text().splitlines())
    assert all(line in lines for line in kubeadm_manifest(version).splitlines())
    assert node.pod()["spec"]["volumes"][-1]["hostPath"]["path"] == "/etc/kubernetes/moorage/scheduler"
    assert list(node.manifest.parent.iterdir()) == [node.manifest]
    assert node.manifest.stat().st_mode & 0o777 == 0o640


async def test_flags_that_a_file_would_silence_are_carried_over(tmp_path):
    node = ControlPlane(tmp_path, kubeadm_manifest(flags=["--profiling=false", "--kube-api-qps=200"]))
    await node.install()

    config = load(node.config)
    assert config["clientConnection"] == {"kubeconfig": "/etc/kubernetes/scheduler.conf", "qps": 200}
    assert config["enableProfiling"] is False


@pytest.mark.parametrize("which", ["stock", "configured"])
async def test_a_second_run_changes_nothing_and_uninstall_restores_every_byte(request, which):
    node = request.getfixturevalue(which)
    original = node.tree()
    await node.install(replace_open_local=True)
    installed, inode = node.tree(), node.manifest.stat().st_ino

    await node.install()
    assert (node.tree(), node.manifest.stat().st_ino) == (installed, inode)

    await node.install(Gateway("http://10.96.0.14:8713"), ignorable=False)
    assert OURS not in prefixes(node.config)
    assert node.tree()[node.manifest] != installed[node.manifest], "or the scheduler would not restart"

    for _ in range(2):
        await node.uninstall()
        assert node.tree() == original


async def test_an_existing_config_only_gains_our_entry(configured, capsys):
    await configured.install()

    assert configured.config.read_text().startswith(EXISTING)
    assert prefixes(configured.config) == [OPEN_LOCAL, GPUS, OURS]
    assert OWN_FLAG not in configured.command()
    assert "--replace-open-local" in capsys.readouterr().err


async def test_open_local_is_replaced_in_its_place(configured):
    await configured.install(replace_open_local=True)

    assert prefixes(configured.config) == [OURS, GPUS]


async def test_a_dry_run_prints_the_diff_alone(stock, capsys):
    original = stock.tree()
    await stock.install(run=Run(dry_run=True, wait=True, timeout=0))

    diff = capsys.readouterr().out
    assert f"\n+    - {OWN_FLAG}\n" in diff
    assert f"\n+- urlPrefix: {OURS}\n" in diff
    assert "backup" not in diff
    assert stock.tree() == original


@pytest.mark.parametrize("reinstall", [False, True])
async def test_uninstall_keeps_edits_to_the_manifest(stock, reinstall):
    await stock.install()
    edit(stock.manifest, "cpu: 100m", "cpu: 2")
    if reinstall:
        await stock.install(ignorable=False)
    await stock.uninstall()

    assert stock.manifest.read_text() == kubeadm_manifest().replace("cpu: 100m", "cpu: 2")
    assert not stock.config.exists()


@pytest.mark.parametrize("reinstall", [False, True])
@pytest.mark.parametrize("which", ["stock", "configured"])
async def test_uninstall_keeps_edits_to_the_config_in_use(request, which, reinstall):
    node = request.getfixturevalue(which)
    await node.install()
    wired = node.pod()
    edit(node.config, "kind:", "parallelism: 4\nkind:")
    if reinstall:
        await node.install(ignorable=False)
    await node.uninstall()

    assert load(node.config)["parallelism"] == 4
    assert prefixes(node.config) == ([] if which == "stock" else [OPEN_LOCAL, GPUS])
    assert node.pod()["spec"] == wired["spec"]
    assert "annotations" not in node.pod()["metadata"]


async def test_an_upgrade_that_drops_the_edit_is_not_undone(tmp_path):
    node = ControlPlane(tmp_path, kubeadm_manifest("1.24.0"))
    await node.install()
    node.manifest.write_text(kubeadm_manifest("1.29.0"))

    await node.install()
    assert load(node.config)["apiVersion"].endswith("/v1")
    assert OWN_FLAG in node.command()

    await node.uninstall()
    assert node.manifest.read_text() == kubeadm_manifest("1.29.0")


async def test_a_file_that_kubeadm_names_outlives_the_uninstall(stock):
    await stock.install()
    directory = "/etc/kubernetes/moorage/scheduler"
    stock.manifest.write_text(kubeadm_manifest(flags=[OWN_FLAG], mounts={directory: directory}))
    upgraded = stock.pod()
    await stock.uninstall()

    assert prefixes(stock.config) == []
    assert stock.pod()["spec"] == upgraded["spec"]
    assert stock.pod() != upgraded, "or the scheduler would not restart"


async def test_uninstall_works_without_its_backups(configured):
    original = configured.pod()
    await configured.install()
    for file in [
        *configured.directory.glob("moorage/backup/*"),
        configured.directory / "moorage/installed.json",
    ]:
        file.unlink()
    await configured.uninstall()

    assert (configured.pod(), configured.config.read_text()) == (original, EXISTING)


SAVED_AS = {
    "CRLF": lambda text, _: text.replace("\n", "\r\n"),
    "a byte-order mark": lambda text, _: "\ufeff" + text,
    "UTF-16 from PowerShell": lambda text, _: text.replace("\n", "\r\n").encode("utf-16"),
    "markers and comments": lambda text, _: f"# Ours.\n---\n{text}---\n",
    "JSON with tabs": lambda _, pod: json.dumps(pod, indent="\t"),
    "args": lambda text, _: text.replace("    - --authe", "    args:\n    - --authe"),
    "another dnsPolicy": lambda text, _: text.replace("  hostNetwork", "  dnsPolicy: Default\n  hostNetwork"),
}


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS.keys())
async def test_manifests_as_people_save_them(stock, save):
    saved = save(kubeadm_manifest(), stock.pod())
    stock.manifest.write_bytes(saved if isinstance(saved, bytes) else saved.encode())
    original, before = stock.tree(), stock.pod()["spec"]
    await stock.install()

    after = stock.pod()["spec"]
    container = after["containers"][0]
    assert container.get("args", container["command"]).pop() == OWN_FLAG
    assert container["volumeMounts"].pop()["name"] == after["volumes"].pop()["name"] == "moorage"
    assert after == before
    await stock.uninstall()
    assert stock.tree() == original


async def test_certificates_are_copied_and_never_printed(configured, tmp_path_factory, capsys):
    authority, secrets = trustme.CA(), tmp_path_factory.mktemp("secrets")
    authority.cert_pem.write_to_path(secrets / "ca")
    authority.issue_cert("scheduler").private_key_and_cert_chain_pem.write_to_path(secrets / "pair")
    gateway = Gateway("https://localhost:8713", secrets / "ca", secrets / "pair", secrets / "pair")
    original = configured.tree()

    await configured.install(gateway, run=Run(dry_run=True, wait=False, timeout=0))
    assert "PRIVATE KEY" not in capsys.readouterr().out

    await configured.install(gateway, pin_address=True)
    entry = load(configured.config)["extenders"][-1]
    assert entry["urlPrefix"] == "https://127.0.0.1:8713/scheduler"
    assert entry["tlsConfig"]["serverName"] == "localhost"
    assert (configured.directory / "moorage/scheduler/client.key").stat().st_mode & 0o777 == 0o600
    assert configured.pod()["spec"]["volumes"][-1]["name"] == "moorage"

    await configured.uninstall()
    assert configured.tree() == original
