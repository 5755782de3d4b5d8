"""One node, set up by kubeadm. kube-proxy, CoreDNS and etcd run beside it as processes."""

import asyncio
import json
import os
import secrets
import shutil
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path

from moorage_cli.binaries import PROGRAMS, find_package, find_program
from moorage_cli.processes import Command, serving
from moorage_cli.sandbox.api_server import ApiServer, answers, component
from moorage_cli.waiting import wait_until
from tests.cluster.images import REPOSITORY, archives, kubernetes_version
from tests.kubelet import node
from tests.kubelet.isolate import NODE_IP

DIRECTORY = Path("/etc/kubernetes")
PODS, BRIDGE_IP = "10.244.0.0/24", "10.244.0.1"
ETCD = "http://127.0.0.1:2379"
BRIDGE = {
    "type": "bridge",
    "bridge": "cni0",
    "isDefaultGateway": True,
    "hairpinMode": True,
    "ipam": {"type": "host-local", "subnet": PODS, "gateway": BRIDGE_IP},
}
KUBELET = {
    "staticPodPath": str(DIRECTORY / "manifests"),
    "clusterDNS": [NODE_IP],
    "clusterDomain": "cluster.local",
    "readOnlyPort": 10255,  # For the pods' usage.
    "nodeStatusUpdateFrequency": "10s",
    "cpuManagerPolicy": "none",
    "memoryManagerPolicy": "None",
    "topologyManagerPolicy": "none",
    "reservedSystemCPUs": "",
    "reservedMemory": [],
}
COREFILE = """\
.:53 {{
    bind {address}
    ready 127.0.0.1:8181
    kubernetes cluster.local in-addr.arpa {{
        kubeconfig {kubeconfig} sandbox
        ttl 30
    }}
    cache 30
}}
"""


async def run(*command):
    pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.STDOUT}
    process = await asyncio.create_subprocess_exec(*command, **pipes)
    output = (await process.communicate())[0].decode()
    assert process.returncode == 0, f"{command}:\n{output}"
    return output


async def server_program(name):
    return (await find_program("kube-apiserver")).with_name(name)


async def kubeadm(*arguments):
    return await run(await server_program("kubeadm"), *arguments)


async def _configuration():
    def flags(**values):
        return {
            "extraArgs": [{"name": name.replace("_", "-"), "value": value} for name, value in values.items()]
        }

    init = {
        "kind": "InitConfiguration",
        "localAPIEndpoint": {"advertiseAddress": NODE_IP},
        "nodeRegistration": {"name": node.NODE, "taints": [], "criSocket": f"unix://{node.SOCKET}"},
    }
    # The made-up nodes have no kubelet, so nothing may taint them for that.
    api_server = flags(
        token_auth_file=str(DIRECTORY / "pki/tokens.csv"), disable_admission_plugins="TaintNodesByCondition"
    )
    cluster = {
        "kind": "ClusterConfiguration",
        "kubernetesVersion": await kubernetes_version(),
        "imageRepository": REPOSITORY,
        "etcd": {"external": {"endpoints": [ETCD]}},
        "apiServer": api_server | {"certSANs": ["127.0.0.1"]},
        "controllerManager": flags(
            controllers="*,-node-lifecycle-controller",
            flex_volume_plugin_dir="/var/lib/volume-plugins",  # The default is under /usr, which is shared.
        ),
    }
    return "\n---\n".join(
        json.dumps({"apiVersion": "kubeadm.k8s.io/v1beta4"} | each) for each in (init, cluster)
    )


async def _connect_pods():
    shutil.copytree(await find_package(PROGRAMS["cnitool"]) / "lib/cni", "/var/lib/cni/bin")
    for line in (
        "link add cni0 type bridge",
        f"address add {BRIDGE_IP}/24 dev cni0",
        "link set cni0 up",
        "route add default dev cni0",
    ):
        await run("ip", *line.split())


async def _kube_proxy(server):
    flags = {
        "kubeconfig": server.kubeconfig,
        "hostname-override": node.NODE,
        "cluster-cidr": PODS,
        "healthz-bind-address": "127.0.0.1:10256",
        # At zero it leaves these alone. The first is a setting of the whole machine.
        "conntrack-max-per-core": 0,
        "conntrack-tcp-timeout-established": 0,
        "conntrack-tcp-timeout-close-wait": 0,
        "oom-score-adj": 0,
    }
    arguments = [await server_program("kube-proxy"), *(f"--{name}={value}" for name, value in flags.items())]
    return Command("kube-proxy", arguments, {"PATH": os.environ["PATH"]}, server.directory / "kube-proxy.log")


@asynccontextmanager
async def run_cluster(directory):
    server = ApiServer(directory, 6443, secrets.token_hex(16))
    config = node.write(directory / "kubeadm.yaml", await _configuration())
    await _connect_pods()
    for phase in ("certs", "kubeconfig", "control-plane"):
        await kubeadm("init", "phase", phase, "all", f"--config={config}")
    node.write(DIRECTORY / "pki/tokens.csv", f"{server.token},admin,admin,system:masters\n")
    shutil.copy(DIRECTORY / "pki/ca.crt", server.certificate)
    server.write_kubeconfig(server.kubeconfig, server.port)

    async with AsyncExitStack() as cleanup:
        start = cleanup.enter_async_context
        etcd = {
            "data-dir": directory / "etcd",
            "listen-client-urls": ETCD,
            "advertise-client-urls": ETCD,
            "unsafe-no-fsync": "true",
        }
        await start(serving(await component("etcd", directory, etcd), partial(answers, f"{ETCD}/health")))
        await start(node.run_containerd(directory, BRIDGE))
        for archive in archives():
            await run("ctr", "--namespace=k8s.io", "images", "import", archive)
        await start(node.run_kubelet(server, **KUBELET))
        await wait_until(server.is_ready, "the API server", timeout=180)
        # kubeadm would write this as it starts a kubelet of its own.
        instance = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"}
        node.write(
            node.ROOT / "instance-config.yaml",
            json.dumps(instance | {"containerRuntimeEndpoint": f"unix://{node.SOCKET}"}),
        )
        for phase in (["upload-config", "all"], ["mark-control-plane"]):
            await kubeadm("init", "phase", *phase, f"--config={config}")
        await start(serving(await _kube_proxy(server), partial(answers, "http://127.0.0.1:10256/healthz")))
        corefile = node.write(
            directory / "Corefile", COREFILE.format(address=NODE_IP, kubeconfig=server.kubeconfig)
        )
        dns = Command(
            "coredns", [await find_program("coredns"), "-conf", corefile], {}, directory / "coredns.log"
        )
        await start(serving(dns, partial(answers, "http://127.0.0.1:8181/ready")))
        yield server
