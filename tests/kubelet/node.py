"""containerd and a kubelet that can pin exactly one CPU, in their usual directories."""

import asyncio
import hashlib
import io
import json
import os
import platform
import shutil
import subprocess
import tarfile
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from moorage_agent.sysfs import parse_id_list
from moorage_cli.binaries import find_program
from moorage_cli.processes import Command, serving
from moorage_cli.sandbox.api_server import answers
from tests.kubelet.isolate import CGROUP_VARIABLE, NODE_IP

NODE = "real"
IMAGE = "example.com/app:latest"
ROOT = Path("/var/lib/kubelet")
SOCKET = Path("/run/containerd/containerd.sock")

CONTAINERD = f"""
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{IMAGE}"
restrict_oom_score_adj = true
disable_apparmor = true
cni.conf_dir = "/var/lib/cni/conf"
cni.bin_dir = "/var/lib/cni/bin"
"""


def archive(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(data), 0o755
            tar.addfile(entry, io.BytesIO(data))
    return packed.getvalue()


def sleeping_image():
    layer = archive({"busybox": Path(shutil.which("busybox")).read_bytes()})
    config = {
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
        "os": "linux",
        "config": {"Entrypoint": ["/busybox", "sleep", "3600"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    index = [{"Config": "config.json", "RepoTags": [IMAGE], "Layers": ["layer.tar"]}]
    return archive(
        {
            "layer.tar": layer,
            "config.json": json.dumps(config).encode(),
            "manifest.json": json.dumps(index).encode(),
        }
    )


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@asynccontextmanager
async def run_containerd(logs, plugin=None):
    """Without a network plugin, pods must use the host's network. A node is not Ready without some."""
    network = {"cniVersion": "0.3.1", "name": "pods", "plugins": [plugin or {"type": "loopback"}]}
    write(Path("/var/lib/cni/conf/pods.conflist"), json.dumps(network))
    arguments = ["containerd", "--config", write(logs / "containerd.toml", CONTAINERD)]
    async with serving(
        Command("containerd", arguments, os.environ, logs / "containerd.log"),
        partial(asyncio.to_thread, SOCKET.exists),
    ):
        load = ["ctr", "--namespace=k8s.io", "images", "import", "-"]
        await asyncio.to_thread(subprocess.run, load, input=sleeping_image(), check=True)
        yield


def kubelet_config():
    *reserved, _ = sorted(parse_id_list(Path("/sys/devices/system/cpu/online").read_text()))
    return {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "protectKernelDefaults": True,
        "cgroupRoot": os.environ[CGROUP_VARIABLE],
        "cgroupDriver": "cgroupfs",
        "failSwapOn": False,
        "oomScoreAdj": 0,
        "makeIPTablesUtilChains": False,
        "address": "127.0.0.1",
        "containerRuntimeEndpoint": f"unix://{SOCKET}",
        "volumePluginDir": str(ROOT / "volume-plugins"),
        "resolvConf": "",
        "imageGCHighThresholdPercent": 100,
        "nodeStatusUpdateFrequency": "1s",
        "cpuManagerPolicy": "static",
        "memoryManagerPolicy": "Static",
        "topologyManagerPolicy": "single-numa-node",
        "reservedSystemCPUs": ",".join(map(str, reserved)),
        "evictionHard": {"memory.available": "100Mi"},
        "systemReserved": {"memory": "924Mi"},
        "reservedMemory": [{"numaNode": 0, "limits": {"memory": "1Gi"}}],
    }


@asynccontextmanager
async def run_kubelet(server, **settings):
    """Its config file is replaced by a rename, as configuration management does."""
    staged = write(ROOT / "config.new", json.dumps(kubelet_config() | settings))
    flags = {
        "config": staged.replace(ROOT / "config.yaml"),
        "kubeconfig": server.kubeconfig,
        "hostname-override": NODE,
        "node-ip": NODE_IP,
    }
    program = (await find_program("kube-apiserver")).with_name("kubelet")
    arguments = [program, *(f"--{flag}={value}" for flag, value in flags.items())]
    command = Command("kubelet", arguments, {"PATH": os.environ["PATH"]}, server.directory / "kubelet.log")
    async with serving(command, partial(answers, "http://127.0.0.1:10248/healthz")):
        yield
