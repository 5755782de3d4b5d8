"""The agent gets the kubelet's socket and config, and nothing that holds a key or a Secret."""

import pytest

from tests.unit.deploy.chart import HelmError, render

SOCKET = {"/var/lib/kubelet/pod-resources": ("/data/kubelet/pod-resources", "Directory")}
CASES = {
    "by default": ([], {"/var/lib/kubelet/config.yaml": ("/data/kubelet/config.yaml", "File")}),
    "the policy comes from the kubelet's port": (["--kubelet-url=https://$(NODE_IP):10250"], {}),
    "no policy is reported": (["--enable-report-topology-policy=false"], {}),
    "the config is elsewhere": (
        ["--kubelet-config", "/etc/kubelet/config.json,/var/lib/kubelet/conf.d/"],
        {
            "/etc/kubelet/config.json": ("/etc/kubelet/config.json", "File"),
            "/var/lib/kubelet/conf.d": ("/data/kubelet/conf.d", "Directory"),
        },
    ),
}


async def agent_pod(*arguments):
    values = {"agent": {"enabled": True, "kubeletDir": "/data/kubelet/", "extraArgs": arguments}}
    return (await render(values)).pods()["moorage-agent"]


@pytest.mark.parametrize(("arguments", "configs"), CASES.values(), ids=CASES.keys())
async def test_what_the_agent_mounts(arguments, configs):
    pod = await agent_pod(*arguments)

    host = {each["name"]: each["hostPath"] for each in pod["volumes"] if "hostPath" in each}
    mounts = [each for each in pod["containers"][0]["volumeMounts"] if each["name"] in host]
    assert {each["mountPath"]: tuple(host[each["name"]].values()) for each in mounts} == SOCKET | configs
    assert all(each["readOnly"] for each in mounts)


@pytest.mark.parametrize("path", ["/var/lib/kubelet/", "/data", "/", "config.yaml"])
async def test_no_flag_mounts_the_kubelets_directory(path):
    with pytest.raises(HelmError, match="kubelet's own directory"):
        await agent_pod(f"--kubelet-config={path}")
