"""What the installer cannot do safely, it names, and it leaves every file as it was."""

import pytest

from moorage.errors import UserError
from moorage_cli.errors import CommandError
from moorage_cli.installer.files import Change, apply, locked
from moorage_cli.installer.gateway import Gateway
from moorage_cli.installer.run import Run
from moorage_cli.ports import free_port
from tests.unit.deploy.control_plane import ControlPlane, kubeadm_manifest, load

STOCK = kubeadm_manifest()
CONFIGURED = kubeadm_manifest(flags=["--config=/c"], mounts={"/c": "/etc/kubernetes/c"})
HEAD = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"

CASES = {
    "an unknown version": (STOCK.replace("v1.34.3", "latest"), {}, "--kubernetes-version"),
    "a version that is too old": (kubeadm_manifest("1.13.0"), {}, "from 1.16 on"),
    "a leftover Policy": (
        kubeadm_manifest(flags=["--policy-config-file=/p"], mounts={"/p": "/etc/kubernetes/p"}),
        {},
        "cannot start with",
    ),
    "a shell": (
        STOCK.replace("- kube-scheduler\n", "- sh\n    - -c\n    - kube-scheduler -v2\n"),
        {},
        "shell",
    ),
    "a copy beside the manifest": (
        STOCK,
        {"manifests/kube-scheduler.yaml.bak": STOCK},
        "bak defines the same",
    ),
    "broken YAML": (STOCK.replace("  hostNetwork", " hostNetwork"), {}, r"scheduler.yaml:\d+: "),
    "a duplicate key": (STOCK + "kind: Pod\n", {}, "duplicate key"),
    "aliases that expand without end": (
        f"{STOCK}a: &a {'x' * 100_000}\nb: [{'*a, ' * 400}]\n",
        {},
        "aliases repeat more than 32 MiB",
    ),
    "two pods": (f"{STOCK}---\n{STOCK}", {}, "one document, found 2"),
    "a config inside the image": (kubeadm_manifest(flags=["--config=/c"]), {}, "not in a hostPath"),
    "a config outside the copy": (
        kubeadm_manifest(flags=["--config=/c"], mounts={"/c": "/c"}),
        {},
        "outside",
    ),
    "a missing config": (CONFIGURED, {}, "does not exist"),
    "an empty config": (CONFIGURED, {"c": ""}, "found 0"),
    "a config of another version": (CONFIGURED, {"c": HEAD.replace("v1", "v1beta1")}, "takes no extenders"),
    "extenders that are no list": (CONFIGURED, {"c": HEAD + "extenders: 3"}, "extenders: Expected"),
}


@pytest.mark.parametrize(("manifest", "files", "cause"), CASES.values(), ids=CASES.keys())
async def test_bad_input(tmp_path, manifest, files, cause):
    node = ControlPlane(tmp_path, manifest, files)
    original = node.tree()

    with pytest.raises(UserError, match=cause):
        await node.install()
    assert node.tree() == original


async def test_the_version_can_be_named(tmp_path):
    node = ControlPlane(tmp_path, STOCK.replace("v1.34.3", "latest"))
    await node.install(version="1.24")

    assert load(node.config)["apiVersion"].endswith("v1beta3")


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("10.96.0.13:8713", "not a URL"),
        ("http://a:1/\nkind: x", "not a URL"),
        ("http://me:hunter2@a", "password$"),
        ("http://a/scheduler/", "leave out"),
        ("https://a", "--tls-ca-file"),
    ],
)
def test_bad_urls(url, cause):
    with pytest.raises(UserError, match=cause):
        Gateway(url)


async def test_nothing_changes_before_the_gateway_is_ready(tmp_path):
    node = ControlPlane(tmp_path)
    original = node.tree()

    with pytest.raises(CommandError, match=r"gateway .* was not ready"):
        await node.install(Gateway(f"http://127.0.0.1:{free_port()}"), run=Run(False, True, 0))
    assert node.tree() == original


async def test_one_installer_at_a_time(tmp_path):
    async with locked(tmp_path):
        with pytest.raises(CommandError, match="another installer"):
            await ControlPlane(tmp_path).install()


def test_a_failed_write_undoes_the_earlier_ones(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    first.write_bytes(b"old")
    second.write_bytes(b"edited since")

    with pytest.raises(CommandError, match="someone else"):
        apply([Change(first, b"old", b"new"), Change(second, b"old", b"new")])
    assert (first.read_bytes(), second.read_bytes()) == (b"old", b"edited since")
