"""What the chart renders, held against the code that it runs."""

import re
import tomllib

import pytest
import typer
import yaml

from moorage.features.registry import RESOURCES, load_config, reduce_manifest
from moorage.store.connection import PASSWORD_VARIABLES, connect
from moorage_cli.installer.formats import best_format
from moorage_cli.main import build_app
from moorage_cli.scheduler_config import SchedulerSettings, extender_entry
from tests.e2e.topology.agent import AGENT_RULES
from tests.unit.deploy.chart import CHART, WITH_TLS, WITH_VOLCANO, HelmError, render

GATEWAY = "moorage-gateway.ours.svc"
SECRETS = {"MOORAGE_SECRET", "MOORAGE_CONSOLE_TOKEN", "MOORAGE_VOLCANO_SECRET", "MOORAGE_METRICS_TOKEN"}
NOT_FLAGS = {"MOORAGE_NAMESPACE", "NODE_IP", *SECRETS, *PASSWORD_VARIABLES}


@pytest.fixture(scope="module")
async def with_tls():
    return await render(WITH_TLS)


@pytest.fixture(scope="module")
async def with_volcano():
    return await render(WITH_VOLCANO)


@pytest.fixture
def both(with_tls, with_volcano):
    return with_tls, with_volcano


def rights(role):
    rules = role["rules"]
    return {
        (g, r, v)
        for each in rules
        for g in each["apiGroups"]
        for r in each["resources"]
        for v in each["verbs"]
    }


def test_the_watcher_may_read_what_it_watches_and_nothing_else(with_tls):
    watched = {
        (each.group, each.records.name, verb) for each in RESOURCES.values() for verb in ("list", "watch")
    }
    confirmed = {("", "pods", "get"), ("", "persistentvolumeclaims", "get")}
    polled = {("metrics.k8s.io", "nodes", "list"), ("metrics.k8s.io", "pods", "list")}

    assert rights(with_tls["ClusterRole", "moorage-watcher"]) == watched | confirmed | polled


def test_the_agent_has_the_role_that_its_tests_run_under(with_tls):
    assert rights(with_tls["ClusterRole", "moorage-agent"]) == rights({"rules": AGENT_RULES})


def test_only_who_has_a_role_gets_a_token(both):
    for chart in both:
        bindings = chart.of_kind("RoleBinding", "ClusterRoleBinding")
        bound = {subject["name"] for each in bindings for subject in each["subjects"]}
        pods = chart.pods().values()
        # The hook for a rollback uses the role that a later revision may give its account.
        with_token = {pod["serviceAccountName"] for pod in pods if pod["automountServiceAccountToken"]}
        assert with_token | {"moorage-installer"} == bound - {"system:kube-scheduler"} | {"moorage-installer"}
        assert not bound & {f"moorage-{each}" for each in ("gateway", "filter", "console", "redis")}


def test_every_flag_and_variable_exists_and_every_file_is_mounted(both, monkeypatch):
    monkeypatch.setenv("MOORAGE_NODE_NAME", "from-the-downward-api")
    moorage = typer.main.get_command(build_app())
    containers = [each for chart in both for pod in chart.pods().values() for each in pod["containers"]]
    for container in (each for each in containers if "command" not in each):
        command, words = moorage, list(container["args"])
        while not words[0].startswith("-"):
            command = command.commands[words.pop(0)]
        command.make_context("moorage", list(words))

        variables = {each["name"]: each.get("value", "") for each in container.get("env", ())}
        assert variables.keys() <= {each.envvar for each in command.params} | NOT_FLAGS
        mounts = {each["mountPath"] for each in container.get("volumeMounts", ())}
        assert set(re.findall(r"/etc/moorage/\w+", " ".join([*words, *variables.values()]))) <= mounts
        if url := variables.get("MOORAGE_REDIS_URL"):
            connect(url)


def test_an_unready_gateway_or_worker_stays_reachable(with_tls):
    assert (
        with_tls.pods()["moorage-gateway"]["containers"][0]["readinessProbe"]["httpGet"]["path"] == "/healthz"
    )
    for worker in ("filter", "prioritize", "queue-policy"):
        service = with_tls["Service", f"moorage-{worker}"]["spec"]
        assert (service["clusterIP"], service["publishNotReadyAddresses"]) == ("None", True)


async def test_the_static_pod_gets_a_relay_and_no_bootstrap_scheduler():
    chart = await render({"staticPod": {"enabled": True}, "controlPlaneNodes": ["cp"], "image": {"tag": "7"}})

    (installer,) = (pod for name, pod in chart.pods().items() if name.startswith("moorage-install"))
    (container,) = installer["containers"]
    assert {"--no-ignorable", "--image=moorage:7", "--tls-key-file=/etc/moorage/tls/tls.key"} <= set(
        container["args"]
    )
    assert container["env"] == [{"name": "MOORAGE_NAMESPACE", "value": "ours"}]
    assert {pod.get("schedulerName") for pod in chart.pods().values()} == {"default-scheduler", None}


async def test_in_default_every_pod_of_the_release_is_exempt_and_no_other(monkeypatch):
    monkeypatch.setenv("MOORAGE_NAMESPACE", "default")
    values = WITH_TLS | {"volcano": {"enabled": True}, "pods": {"labels": {"app.kubernetes.io/name": "ours"}}}
    chart = await render(values, "--namespace=default")

    def is_exempt(labels):
        metadata = {"name": "a", "namespace": "default", "labels": labels}
        _, _, pod = reduce_manifest({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {}})
        return load_config(None).exempts(pod)

    workloads = chart.of_kind("Deployment", "DaemonSet", "Job")
    assert all(is_exempt(each["spec"]["template"]["metadata"]["labels"]) for each in workloads)
    assert not is_exempt({"app": "web"})


def test_under_a_bootstrap_scheduler_no_pod_needs_a_scheduler_that_needs_moorage(with_tls):
    config = yaml.safe_load(with_tls["ConfigMap", "moorage-bootstrap"]["data"]["config.yaml"])
    assert "extenders" not in config
    for name, pod in with_tls.pods().items():
        is_pinned = name.startswith(("moorage-bootstrap", "moorage-install", "moorage-uninstall"))
        assert (
            pod["nodeName"] if is_pinned else pod["schedulerName"] == config["profiles"][0]["schedulerName"]
        )


@pytest.mark.parametrize("minor", [21, 24, 34])
async def test_the_second_scheduler_is_configured_as_the_command_would(minor):
    values = {"secondScheduler": {"enabled": True}, "schedulerImage": "kube-scheduler:any"}
    chart = await render(values, f"--kube-version=1.{minor}.3-eks-1")

    config = yaml.safe_load(chart["ConfigMap", "moorage-scheduler"]["data"]["config.yaml"])
    assert config["apiVersion"] == best_format(minor).api_version
    tls = {"caFile": "ca.crt", "certFile": "tls.crt", "keyFile": "tls.key"}
    tls = {key: f"/etc/moorage/tls/{name}" for key, name in tls.items()} | {"serverName": GATEWAY}
    assert config["extenders"] == [extender_entry(f"https://{GATEWAY}:8713", SchedulerSettings(), tls)]


def callers(chart, component):
    """By port, the components and namespaces that may connect. None stands for anyone."""

    def names(peer):
        if "namespaceSelector" in peer:
            return peer["namespaceSelector"]["matchLabels"].values()
        return peer["podSelector"]["matchExpressions"][0]["values"]

    return {
        rule["ports"][0]["port"]: {name for peer in rule["from"] for name in names(peer)}
        if "from" in rule
        else None
        for rule in chart["NetworkPolicy", f"moorage-{component}"]["spec"]["ingress"]
    }


def test_who_may_connect_to_whom(with_volcano, with_tls):
    assert "ingress" not in with_volcano["NetworkPolicy", "moorage-closed"]["spec"]
    assert callers(with_volcano, "filter") == {8721: {"gateway", "console"}}
    assert callers(with_volcano, "gateway") == {
        8713: None,
        8715: {"installer", "console", "volcano-system"},
        23000: {"kube-system"},
    }
    assert callers(with_tls, "gateway") == {8713: None, 8715: {"installer", "console"}}


async def test_without_tls_volcano_cannot_reach_the_main_port_and_metrics_still_need_the_token():
    chart = await render(
        WITH_VOLCANO | {"gateway": {"tls": {"enabled": False}}, "serviceMonitor": {"enabled": True}}
    )

    assert callers(chart, "gateway")[8713] == {"scheduler", "installer", "monitoring"}
    others, gateway = chart["ServiceMonitor", "moorage"]["spec"]["endpoints"]
    assert (gateway["port"], gateway["authorization"]["credentials"]["key"]) == ("http", "metrics-token")
    assert "authorization" not in others
    assert [each["relabelings"][0]["action"] for each in (others, gateway)] == ["drop", "keep"]


def test_open_locals_driver_reaches_only_its_own_port(with_volcano):
    alias = with_volcano["Service", "open-local-scheduler-extender"]["spec"]["externalName"]

    (port,) = with_volcano["Service", alias.partition(".")[0]]["spec"]["ports"]
    (container,) = with_volcano.pods()["moorage-gateway"]["containers"]
    assert {"name": port["targetPort"], "containerPort": port["port"]} in container["ports"]
    assert f"--open-local-port={port['port']}" in container["args"]


async def test_a_secret_of_the_users_own_needs_no_new_key():
    chart = await render({"existingSecret": "mine", "volcano": {"enabled": True}})

    containers = [each for pod in chart.pods().values() for each in pod["containers"]]
    sources = [each.get("valueFrom", {}) for container in containers for each in container.get("env", ())]
    read = {tuple(each["secretKeyRef"].values()) for each in sources if "secretKeyRef" in each}
    made = {(name, key) for name, keys in chart.plan().passwords.items() for key in keys}
    assert read - made == {("mine", "worker-secret"), ("mine", "redis-password"), ("mine", "console-token")}


async def test_settings_arrive_and_the_own_namespace_stays_exempt(tmp_path, monkeypatch):
    text = 'x"\n{{ .Release }}: no'
    values = {
        "config": {"exemptNamespaces": [text], "holds": {"shortlist": 4}},
        "pods": {"annotations": {"a": text}},
    }
    chart = await render(values)

    (tmp_path / "config").write_text(chart["ConfigMap", "moorage-config"]["data"]["config.yaml"])
    monkeypatch.setenv("MOORAGE_NAMESPACE", "ours")
    config = load_config(tmp_path / "config")
    assert (config.exempt_namespaces, config.holds.shortlist) == ({text, "ours", "kube-system"}, 4)
    assert chart["Deployment", "moorage-filter"]["spec"]["template"]["metadata"]["annotations"]["a"] == text


BAD_VALUES = {
    "an unknown key": ({"filter": {"replica": 3}}, "replica"),
    "no filter": ({"filter": {"replicas": 0}}, "filter/replicas"),
    "a digest that is none": ({"image": {"digest": "latest"}}, "image/digest"),
    "no control plane": ({"staticPod": {"enabled": True}}, "controlPlaneNodes"),
    "no scheduler image": ({"secondScheduler": {"enabled": True}}, "schedulerImage"),
    "a plain URL for TLS": ({"gateway": {"url": "http://a"}}, "gateway.url must begin with https"),
    "a password in the URL": ({"redis": {"url": "redis://:hunter2@a"}}, "no password"),
    "a Redis with no password": ({"redis": {"url": "redis://a"}}, "passwordSecret"),
}


@pytest.mark.parametrize(("values", "cause"), BAD_VALUES.values(), ids=BAD_VALUES.keys())
async def test_bad_values(values, cause):
    with pytest.raises(HelmError, match=cause) as refusal:
        await render(values)
    assert "hunter2" not in str(refusal.value)


def test_the_chart_runs_this_version():
    project = tomllib.loads((CHART.parent / "pyproject.toml").read_text())["project"]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == project["version"]
