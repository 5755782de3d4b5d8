"""What the chart renders, held against the code that it runs."""

import re
import tomllib

import pytest
import typer
import yaml

from moorage.config import load_config
from moorage.kube.resources import RESOURCES
from moorage.state.connection import PASSWORD_VARIABLES, connect
from moorage_cli.installer.formats import best_format
from moorage_cli.main import build_app
from moorage_cli.scheduler_config import SchedulerSettings, extender_entry
from tests.e2e.topology.agent import AGENT_RULES
from tests.unit.deploy.chart import CHART, WITH_TLS, WITH_VOLCANO, HelmError, render

NOT_FLAGS = {"MOORAGE_NAMESPACE", "MOORAGE_SECRET", "MOORAGE_CONSOLE_TOKEN", "NODE_IP", *PASSWORD_VARIABLES}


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

    assert rights(with_tls["ClusterRole", "moorage-watcher"]) == watched | confirmed


def test_the_agent_has_the_role_that_its_tests_run_under(with_tls):
    assert rights(with_tls["ClusterRole", "moorage-agent"]) == rights({"rules": AGENT_RULES})


def test_only_who_has_a_role_gets_a_token(both):
    for chart in both:
        bindings = chart.of_kind("RoleBinding", "ClusterRoleBinding")
        bound = {subject["name"] for each in bindings for subject in each["subjects"]}
        pods = chart.pods().values()
        assert {pod["serviceAccountName"] for pod in pods if pod["automountServiceAccountToken"]} == bound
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


def test_no_pod_needs_a_scheduler_that_needs_moorage(with_tls):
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
    assert config["extenders"] == [
        extender_entry("http://moorage-gateway.ours.svc:8713", SchedulerSettings())
    ]


def test_who_may_connect_to_whom(with_volcano):
    def callers(component):
        (rule,) = with_volcano["NetworkPolicy", f"moorage-{component}"]["spec"]["ingress"]
        pods = [
            each["podSelector"]["matchExpressions"][0]["values"]
            for each in rule["from"]
            if "podSelector" in each
        ]
        namespaces = [
            each["namespaceSelector"]["matchLabels"].values()
            for each in rule["from"]
            if "podSelector" not in each
        ]
        return {name for names in pods + namespaces for name in names}

    assert "ingress" not in with_volcano["NetworkPolicy", "moorage-closed"]["spec"]
    assert callers("filter") == {"gateway", "console"}
    assert callers("gateway") == {"scheduler", "installer", "console", "volcano-system", "kube-system"}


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
    "no control plane": ({"staticPod": {"enabled": True}}, "controlPlaneNodes"),
    "no scheduler image": ({"secondScheduler": {"enabled": True}}, "schedulerImage"),
    "TLS for Volcano": (
        {"volcano": {"enabled": True}, "gateway": {"tls": {"enabled": True}}},
        "neither Volcano",
    ),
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
