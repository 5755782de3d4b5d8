"""The `moorage` command as a process: what it prints, and how it refuses bad input."""

import socket
import subprocess
import sys
from importlib.metadata import version

import pytest
from ruamel.yaml import YAML

from moorage_cli.shipped import EXAMPLES

CLUSTER = str(EXAMPLES / "cluster.yaml")


def moorage(*arguments, cwd=None):
    command = [sys.executable, "-m", "moorage_cli", *arguments]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, timeout=60)


def documents(*arguments):
    result = moorage(*arguments)
    assert (result.returncode, result.stderr) == (0, "")
    return list(YAML(typ="safe").load_all(result.stdout))


def assert_refused(result, cause):
    assert (result.returncode, result.stdout) == (2, "")
    (line,) = result.stderr.splitlines()
    assert cause in line


def test_version():
    assert moorage("--version").stdout == f"moorage {version('moorage')}\n"


def test_bare_command_lists_the_others():
    result = moorage()

    assert result.returncode == 0
    assert "scheduler-config" in result.stdout


def test_parsing_flags_loads_no_service_and_no_heavy_library():
    script = "import sys, moorage_cli.main as m; m.build_app(); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())

    assert not loaded & {"aiohttp", "kubernetes_asyncio", "moorage_filter", "rattler", "redis", "rich"}


BAD_INPUT = {
    "unknown command": (["moor"], "moor"),
    "unknown flag": (["up", "--prot", "1"], "--prot"),
    "port out of range": (["up", "--port", "70000"], "--port"),
    "no replicas": (["up", "--replicas", "0"], "--replicas"),
    "unknown log level": (["up", "--log-level", "loud"], "--log-level"),
    "two sources": (
        ["up", "--cluster", CLUSTER, "--kubeconfig", "broken.yaml"],
        "--kubeconfig and --cluster",
    ),
    "second cluster file is missing": (["up", "--cluster", CLUSTER, "absent.yaml"], "absent.yaml"),
    "cluster file is not YAML": (["up", "--cluster", "broken.yaml"], "broken.yaml"),
    "kubeconfig is not YAML": (["up", "--kubeconfig", "broken.yaml"], "broken.yaml"),
    "unknown config key": (["up", "--cluster", CLUSTER, "--config", "typo.yaml"], "spred"),
    "Redis URL without a scheme": (["up", "--cluster", CLUSTER, "--redis-url", "db:6379"], "--redis-url"),
    "unknown scheduler": (["scheduler-config", "nomad"], "nomad"),
    "gateway URL without a scheme": (["scheduler-config", "--url", "moorage:8713"], "--url"),
    "scheduler name with a space": (["scheduler-config", "--scheduler-name", "my own"], "--scheduler-name"),
}


@pytest.mark.parametrize(("arguments", "cause"), BAD_INPUT.values(), ids=BAD_INPUT.keys())
def test_bad_input_gets_one_line_that_names_it(tmp_path, arguments, cause):
    (tmp_path / "broken.yaml").write_text("kind: [")
    (tmp_path / "typo.yaml").write_text("spred: {}")

    assert_refused(moorage(*arguments, cwd=tmp_path), cause)


def test_port_in_use_gets_one_line():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]

        result = moorage("up", "--cluster", CLUSTER, "--port", str(port))

    assert_refused(result, f"127.0.0.1:{port}: address already in use")


def test_crds_of_other_projects_are_printed_only_on_request():
    own, everything = documents("crds"), documents("crds", "--upstream")

    assert {crd["spec"]["group"] for crd in own} == {"moorage.dev"}
    kinds = {crd["spec"]["names"]["kind"] for crd in everything}
    assert kinds >= {"SpreadPolicy", "NodeGroup", "PropagationPolicy"}


def test_scheduler_config_names_the_client_certificate():
    flags = ["--tls-ca-file=/ca", "--tls-cert-file=/crt", "--tls-key-file=/key", "--tls-server-name=gateway"]

    (config,) = documents("scheduler-config", "--url=https://10.43.0.13:8713", *flags)

    tls = {"caFile": "/ca", "certFile": "/crt", "keyFile": "/key", "serverName": "gateway"}
    assert (config["extenders"][0]["enableHTTPS"], config["extenders"][0]["tlsConfig"]) == (True, tls)
    assert_refused(moorage("scheduler-config", *flags), "https://")


def test_volcanos_url_gets_the_first_secret(monkeypatch):
    monkeypatch.setenv("MOORAGE_VOLCANO_SECRET", "the-one/for-today the-one-for-tomorrow")

    (config,) = documents("scheduler-config", "volcano", "--url=http://gateway:8715")

    arguments = config["tiers"][-1]["plugins"][-1]["arguments"]
    assert arguments["extender.urlPrefix"] == "http://volcano:the-one%2Ffor-today@gateway:8715"


@pytest.mark.parametrize(
    ("flags", "first_tier"),
    [
        ([], "conformance extender priority gang"),
        (["--volcano-version=v1.11.0"], "conformance extender priority gang"),
        (["--volcano-version=1.10"], "priority gang conformance extender"),
    ],
)
def test_volcanos_tiers_suit_its_version(flags, first_tier):
    (config,) = documents("scheduler-config", "volcano", *flags)

    assert [" ".join(plugin["name"] for plugin in tier["plugins"]) for tier in config["tiers"]] == [
        first_tier,
        "overcommit drf predicates extender proportion nodeorder binpack extender",
    ]


def test_default_scheduler_config_is_not_ignorable_and_never_binds():
    (config,) = documents("scheduler-config")

    assert config["extenders"] == [
        {
            "urlPrefix": "http://127.0.0.1:8713/scheduler",
            "filterVerb": "predicates",
            "prioritizeVerb": "priorities",
            "preemptVerb": "preempt",
            "weight": 1,
            "nodeCacheCapable": True,
            "ignorable": False,
            "httpTimeout": "5s",
        }
    ]
