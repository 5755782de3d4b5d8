"""A copy of a control-plane node's /etc/kubernetes, and the installer run on it."""

from pathlib import Path

from moorage.documents import read_documents
from moorage_cli.installer import static_pod
from moorage_cli.installer.gateway import Gateway
from moorage_cli.installer.relay import RelayPod
from moorage_cli.installer.run import Run
from moorage_cli.installer.wiring import Wiring
from moorage_cli.scheduler_config import SchedulerSettings

KUBEADM = Path(__file__).parents[2] / "fixtures/kubeadm"
URL = "http://10.96.0.13:8713"
IMAGE = "example.com/moorage:1"
UNCHECKED = Run(dry_run=False, wait=False, timeout=0)


def kubeadm_manifest(version="1.34.3", *, flags=(), mounts=None):
    """`mounts` maps paths in the container to paths on the node."""
    stock = "1.34" if int(version.split(".")[1]) > 30 else "1.25"
    text = (KUBEADM / f"kube-scheduler-{stock}.yaml").read_text()
    text = text.replace(f":v{stock}.3", f":v{version}")
    text = text.replace("    image:", "".join(f"    - {flag}\n" for flag in flags) + "    image:")
    for number, (inside, outside) in enumerate((mounts or {}).items()):
        text = text.replace(
            "  hostNetwork:", f"    - mountPath: {inside}\n      name: v{number}\n  hostNetwork:"
        )
        text = text.replace("status:", f"  - hostPath:\n      path: {outside}\n    name: v{number}\nstatus:")
    return text


class ControlPlane:
    def __init__(self, directory, manifest=None, files=None):
        self.directory = directory
        self.manifest = directory / "manifests/kube-scheduler.yaml"
        self.relay = directory / "manifests/moorage-relay.yaml"
        self.config = directory / "moorage/scheduler/config.yaml"
        for name, text in {self.manifest: manifest or kubeadm_manifest(), **(files or {})}.items():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            (directory / name).write_bytes(text.encode())

    async def install(self, gateway=None, *, run=UNCHECKED, ignorable=True, pin_address=False, **choices):
        """As the command does, it adds a relay unless the extender is ignorable."""
        choices.setdefault("relay", None if ignorable else RelayPod(IMAGE))
        wiring = Wiring(gateway or Gateway(URL), SchedulerSettings(ignorable=ignorable), **choices)
        await static_pod.install(self.directory, None, wiring, run, pin_address=pin_address)

    async def uninstall(self, run=UNCHECKED):
        await static_pod.uninstall(self.directory, None, run)

    def tree(self):
        """Every file's bytes, and every directory."""
        return {path: path.is_file() and path.read_bytes() for path in self.directory.rglob("*")}

    def pod(self):
        return load(self.manifest)

    def command(self):
        return self.pod()["spec"]["containers"][0]["command"]

    def relay_arguments(self):
        """The relay's arguments, with the paths that its files have outside its container."""
        (container,) = load(self.relay)["spec"]["containers"]
        inside = container["volumeMounts"][0]["mountPath"]
        return [word.replace(inside, str(self.directory / "moorage/relay")) for word in container["args"]]


def load(path):
    (document,) = read_documents(path)
    return document


def prefixes(path):
    return [each["urlPrefix"] for each in load(path).get("extenders", [])]


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))
