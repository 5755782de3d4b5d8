"""The chart as a GitOps tool and a small cluster meet it."""

import json

import pytest
import yaml

from moorage.cluster.quantity import amount
from moorage.errors import UserError
from moorage.features.registry import load_config
from tests.unit.deploy.chart import CHART, SCHEDULER_IMAGE, WITH_TLS, WITH_VOLCANO, HelmError, helm, render

SMALL = f"--values={CHART}/values-small.yaml"
ON = {"enabled": True}
DIGEST = "sha256:" + "ab" * 32


@pytest.mark.parametrize(
    "values", [None, WITH_TLS | {"gates": ON}, WITH_VOLCANO], ids=["default", "tls", "volcano"]
)
async def test_two_renders_give_the_same_bytes_and_no_secret(values):
    first, second = [await helm("template", "moorage", CHART, values=values) for _ in range(2)]

    assert first == second
    assert "\nkind: Secret\n" not in first


async def test_with_secrets_of_the_users_own_nothing_may_write_any():
    own = {"existingSecret": "server", "existingClientSecret": "client"}
    values = {"existingSecret": "mine", "gates": ON, "gateway": {"existingTokenSecret": "tokens", "tls": own}}

    injected = await render(values | {"webhook": {"existingSecret": "hook"}})
    rules = [
        each for each in injected["Role", "moorage-secrets"]["rules"] if each["resources"] == ["secrets"]
    ]
    assert [(each["resourceNames"], each["verbs"]) for each in rules] == [(["hook"], ["get"])]

    annotations = {"cert-manager.io/inject-ca-from": "ours/hook"}
    by_cert_manager = await render(
        values | {"webhook": {"existingSecret": "hook", "annotations": annotations}}
    )
    assert not [name for _, name in by_cert_manager if "secrets" in name]


async def test_the_digest_pins_every_use_of_the_image():
    text = await helm("template", "moorage", CHART, values=WITH_TLS | {"image": {"digest": DIGEST}})

    assert text.count("moorage:0.1.0") == text.count(f"moorage:0.1.0@{DIGEST}") > 10


async def test_the_argo_cd_example_renders_without_a_cluster():
    source = yaml.safe_load((CHART / "examples/argocd.yaml").read_text())["spec"]["source"]
    files = [f"--values={CHART.parent / source['path'] / name}" for name in source["helm"]["valueFiles"]]

    chart = await render(source["helm"]["valuesObject"], *files)

    options = [each["metadata"]["annotations"] for each in chart.of_kind("CustomResourceDefinition")]
    assert len(options) == 6
    assert all("Prune=false" in each["argocd.argoproj.io/sync-options"] for each in options)


@pytest.mark.parametrize("way", ["secondScheduler", "staticPod", "volcano", "gates"])
async def test_the_small_values_ask_for_half_a_cpu_and_a_gibibyte_with_every_job_running(way):
    chart = await render(SCHEDULER_IMAGE | {way: ON, "controlPlaneNodes": ["cp"]}, SMALL)

    # Helm runs one hook at a time, so one stands for all. The installer's two static pods are not rendered.
    hooks = [each for each in chart.of_kind("Job") if "annotations" in each["metadata"]]
    running = [each for each in chart.of_kind("Deployment", "Job") if each not in hooks[1:]]
    requests = [
        each["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"]
        for each in running
        for _ in range(each["spec"].get("replicas", 1))
    ]
    assert sum(amount("cpu", each["cpu"]) for each in requests) <= 500
    assert sum(amount("memory", each["memory"]) for each in requests) <= 2**30


async def test_a_service_with_no_replica_is_left_out_and_nobody_waits_for_it():
    chart = await render({name: {"replicas": 0} for name in ("queuePolicy", "prioritize", "console")})

    assert not [name for _, name in chart if name.endswith(("queue-policy", "prioritize", "console"))]
    for name in ("gateway", "controller"):
        arguments = chart.pods()[f"moorage-{name}"]["containers"][0]["args"]
        named = [each for each in arguments if "queue-policy" in each or "prioritize" in each]
        assert named == ["--without=prioritize", "--without=queue-policy"]


async def test_turning_the_watchdogs_off_does_not_tell_them_that_the_release_is_gone():
    chart = await render({"staticPod": ON | {"watchdog": False}, "controlPlaneNodes": ["cp"]})

    assert ("Service", "moorage-static-pod") in chart


@pytest.mark.parametrize(("minor", "has_rules"), [(22, False), (23, True)])
async def test_the_crds_have_rules_where_the_api_server_knows_them(minor, has_rules):
    text = await helm("template", "moorage", CHART, f"--kube-version=1.{minor}.0")

    assert ("x-kubernetes-validations" in text, "spreadpolicies.moorage.dev" in text) == (has_rules, True)


SETTINGS = {
    "onFailure: banana": "onFailure",
    "onFailur: allow": "onFailur",
    "holds: {shortlist: 0}": "shortlist",
    "holds: {ttl: 30}": "ttl",
    "holds: {ttl: soon}": "ttl",
    "holds: {ttl: 0}": "ttl must be above zero",
    "holds: {maxWait: 2001ms}": "at most 2s",
    "maxStateAge: 14.9s": "at least 15s",
    "load: {interval: 3m}": "below staleAfter",
    "localStorage: {provisionTimeout: 9s}": "at most provisionTimeout",
    "localStorage: {mode: false}": "mode",
    "numa: {resourceWeights: {cpu: 101}}": "resourceWeights",
    "{holds: {maxWait: 2s, settle: 0}, maxStateAge: 15s, load: {interval: 3m, staleAfter: 0.1h}}": None,
    "{numa: {mode: false}, overcommit: {measured: Audit}, spread: null, exemptNamespaces: [a, a]}": None,
}


@pytest.mark.parametrize(("text", "cause"), SETTINGS.items(), ids=SETTINGS)
async def test_helm_refuses_the_settings_that_a_service_would(tmp_path, text, cause):
    (file := tmp_path / "config").write_text(json.dumps(config := yaml.safe_load(text)))
    if cause:
        with pytest.raises(UserError, match=cause):
            load_config(file)
        with pytest.raises(HelmError, match=cause):
            await render({"config": config})
    else:
        wanted = load_config(file)
        file.write_text(
            (await render({"config": config}))["ConfigMap", "moorage-config"]["data"]["config.yaml"]
        )
        assert load_config(file) == wanted
