"""Each check, on evidence that is built for it."""

import io
import json
import re
from copy import deepcopy

import msgspec
import pytest
from rich.console import Console

from moorage.cluster.timestamp import timestamp
from moorage.errors import UserError
from moorage.features.registry import FEATURES, reduce_manifest
from moorage.features.rules.records import PLACEMENT_RULES
from moorage.features.storage.records import REPORTS
from moorage_cli.doctor.checks import CHECKS, examine
from moorage_cli.doctor.evidence import Evidence, Listing
from moorage_cli.doctor.gateway import GatewayStatus
from moorage_cli.doctor.permissions import needs
from moorage_cli.doctor.report import print_findings
from moorage_cli.doctor.scheduler_file import SchedulerFile, read_scheduler_file
from moorage_cli.scheduler_config import SchedulerSettings, kube_scheduler_config
from moorage_cli.volcano_config import extender_arguments, volcano_config
from tests.e2e.builders import group, manifest, spread_policy
from tests.e2e.commands import CHECKOUT
from tests.world import node, pod_manifest

NOW = 1_800_000_000
URL = "http://127.0.0.1:8713"
OURS = "moorage.dev/v1alpha1"
STARTED = f"process_start_time_seconds {NOW - 600}\n"
GATEWAY_LABELS = {"app.kubernetes.io/name": "moorage", "app.kubernetes.io/component": "gateway"}


def called(*, ago=10, form="names", most=3):
    return (
        f'moorage_filter_last_call_timestamp_seconds{{form="{form}"}} {NOW - ago}\n'
        f'moorage_filter_candidates_count{{form="{form}"}} 4\nmoorage_filter_most_candidates {most}\n'
    )


def answered(route, *, within_1s=9, within_5s=9, status=200):
    name, labels = "moorage_request_duration_seconds", f'route="{route}",status="{status}"'
    buckets = {"1.0": within_1s, "5.0": within_5s, "+Inf": 9}
    lines = [f'{name}_bucket{{{labels},le="{bound}"}} {count}\n' for bound, count in buckets.items()]
    return "".join(lines) + f"{name}_count{{{labels}}} 9\n"


def evidence(*objects, metrics="", problem="", file=None, **listed):
    listing = Listing(**listed)
    for each in objects:
        listing.cluster.put(*reduce_manifest(each))
    return Evidence(URL, GatewayStatus.of(STARTED + metrics, problem), listing, scheduler_file=file, now=NOW)


def scheduler(top=None, **entry):
    config = kube_scheduler_config(URL, None, SchedulerSettings()) | (top or {})
    config["extenders"][0] |= entry
    return msgspec.convert(config, SchedulerFile)


def volcano(actions=None, **arguments):
    config = deepcopy(volcano_config(URL)) | ({"actions": actions} if actions else {})
    extender = config["tiers"][-1]["plugins"][-1]
    extender["arguments"] |= {f"extender.{key}": value for key, value in arguments.items()}
    return {"volcano": {"volcano-system/conf": json.dumps(config)}, "metrics": answered("/onSessionClose")}


def volcano_with(*tiers):
    """Each tier is its plugins' names. Moorage's entry has the printed arguments, and `other` has its own."""
    other = {"extender.urlPrefix": "http://other", "extender.predicateVerb": "filter"}
    entries = {
        "moorage": {"name": "extender", "arguments": extender_arguments(URL)},
        "other": {"name": "extender", "arguments": other},
    }
    plugins = [{"plugins": [entries.get(name, {"name": name}) for name in tier.split()]} for tier in tiers]
    return volcano() | {"volcano": {"conf": json.dumps({"actions": "enqueue, reclaim", "tiers": plugins})}}


def placed(name="web-1", *, ago=60, scheduler="default-scheduler", **options):
    made = pod_manifest(name, on="a1", **options)
    made["spec"]["schedulerName"] = scheduler
    made["metadata"]["creationTimestamp"] = timestamp(NOW - ago)
    return made


def report(name, *, ago, **annotations):
    made = manifest("node.katalyst.kubewharf.io/v1alpha1", "CustomNodeResource", name)
    made["metadata"]["annotations"] = {"moorage.dev/heartbeat": timestamp(NOW - ago), **annotations}
    return made


def nodes(count):
    return [node(f"a{number}") for number in range(count)]


GATEWAYS = [pod_manifest(name, owner="", **GATEWAY_LABELS) for name in ("gateway-1", "gateway-2")]
SECOND_SCHEDULER = pod_manifest("second", **GATEWAY_LABELS | {"app.kubernetes.io/component": "scheduler"})
QUEUE_POLICY = manifest(OURS, "QueuePolicy", "research", spec={"queues": ["research"]})
UNSAMPLED_PROFILE = {"profiles": [{"percentageOfNodesToScore": 100}], "percentageOfNodesToScore": 10}
OPEN_LOCAL = manifest("storage.k8s.io/v1", "StorageClass", "lvm", provisioner="local.csi.aliyun.com")

CASES = {
    "gateway": [
        (evidence(), "ok", "Ready"),
        (evidence(problem="no filter worker is ready"), "error", "no filter worker is ready"),
        (Evidence(URL, "refused", Listing()), "error", "port-forward"),
    ],
    "cluster": [
        (Evidence(URL, "refused", "unreachable"), "error", "unreachable"),
        (Evidence(URL, "refused", "none", has_kubeconfig=False), "skipped", "no kubeconfig"),
    ],
    "calls": [
        (evidence(placed(), metrics=called()), "ok", "4 filter calls"),
        (evidence(placed(ago=900)), "warning", "No scheduler has called"),
        (evidence(placed()), "error", "yet it has placed default/web-1"),
        (evidence(placed(), metrics=called(ago=300)), "error", "yet it has placed"),
        (evidence(placed(ago=-1), metrics=called(ago=300)), "ok", "4 filter calls"),
        (evidence(placed(owner=""), metrics=called(ago=300)), "ok", "4 filter calls"),
        (evidence(placed(), *GATEWAYS), "warning", "another of the 2 gateways"),
        (evidence(placed(), SECOND_SCHEDULER, metrics=called(ago=300)), "ok", "4 filter calls"),
        (evidence(placed(scheduler="moorage"), SECOND_SCHEDULER), "error", "yet it has placed"),
        (evidence(placed(), metrics=answered("/predicate")), "ok", "Volcano has made 9 calls"),
    ],
    "node-cache": [
        (evidence(), "skipped", "has not called yet"),
        (evidence(metrics=called(form="nodes")), "warning", "nodeCacheCapable: true"),
        (evidence(metrics=called(form="nodes", ago=99) + called()), "ok", "names only"),
        (evidence(file=scheduler(nodeCacheCapable=False)), "warning", "is not set"),
        (evidence(file=scheduler(), metrics=called(form="nodes")), "warning", "restart the scheduler"),
    ],
    "sampling": [
        (evidence(*nodes(100)), "ok", "no sample"),
        (evidence(*nodes(1000), metrics=called(most=420)), "warning", "420 of the 1000"),
        (evidence(*nodes(150), metrics=called(most=147)), "ok", "147 of 150"),
        (evidence(*nodes(150), metrics=called(most=30)), "skipped", "--scheduler-config"),
        (evidence(*nodes(150), file=scheduler()), "warning", "100 of the 150"),
        (evidence(*nodes(150), file=scheduler(UNSAMPLED_PROFILE)), "ok", "all 150"),
    ],
    "timeouts": [
        (evidence(file=scheduler(httpTimeout="500ms")), "error", "waits up to 0.5s"),
        (evidence(file=scheduler(httpTimeout="1s")), "warning", "stalled worker"),
        (evidence(metrics=answered("/scheduler/predicates", within_1s=0)), "ok", "None of 9 calls"),
        (
            evidence(metrics=answered("/scheduler/predicates", within_5s=7)),
            "warning",
            "2 of kube-scheduler's",
        ),
        (
            evidence(metrics=answered("/predicate", within_1s=6)),
            "warning",
            "3 of Volcano's 9 calls took over 1s",
        ),
        (evidence(metrics=answered("/scheduler/preempt", status=503)), "warning", "have failed"),
    ],
    "scheduler-config": [
        (evidence(file=scheduler()), "ok", URL),
        (evidence(file=scheduler(filterVerb="filter")), "error", "lead to Moorage"),
        (evidence(file=scheduler(bindVerb="bind")), "error", "Remove bindVerb"),
        (evidence(file=scheduler(preemptVerb="")), "warning", "preemptVerb"),
        (evidence(file=scheduler(managedResources=[{"name": "a.io/gpu"}])), "warning", "a.io/gpu"),
        (evidence(file=scheduler(ignorable=True)), "warning", "pass its limits"),
    ],
    "volcano": [
        (evidence(**volcano()), "ok", "answers count"),
        (evidence(**volcano("allocate")), "warning", "enqueue is not the first action"),
        (evidence(QUEUE_POLICY, **volcano("allocate")), "error", "Put it first"),
        (evidence(**volcano(predicateVerb="filter")), "warning", "misspelt: predicate"),
        (evidence(**volcano(jobReadyVerb="jobReady")), "warning", "Remove extender.jobReadyVerb"),
        (evidence(**volcano(ignorable=True)), "warning", "ignorable: false"),
        (evidence(**volcano(httpTimeout="1s")), "warning", "only 1s"),
        (evidence(**volcano(httpTimeout="soon")), "warning", "not a duration"),
        (evidence(**volcano() | {"metrics": ""}), "warning", "Volcano has not called"),
        (evidence(QUEUE_POLICY, **volcano_with("gang", "moorage proportion")), "error", "beside gang"),
        (evidence(**volcano_with("proportion moorage")), "warning", "charges its queue"),
        (evidence(**volcano_with("gang moorage", "extender proportion")), "warning", "other than the last"),
        (evidence(**volcano_with("gang other")), "warning", "http://other has none of Moorage's verbs"),
        (evidence(**volcano(), volcano_versions={"volcano-system/conf": (1, 9)}), "warning", "no whole gang"),
        (evidence(volcano={"conf": "tiers: ["}), "error", "unreadable"),
        (evidence(volcano="forbidden"), "skipped", "forbidden"),
    ],
    "crds": [
        (evidence(absent={PLACEMENT_RULES}), "error", "missing: PlacementRule"),
        (evidence(OPEN_LOCAL, absent={REPORTS}), "error", "classes lvm"),
        (evidence(absent={REPORTS}), "ok", "installed"),
    ],
    "agents": [
        (evidence(node("a1"), report("a1", ago=200), report("gone", ago=999)), "ok", "All 1"),
        (evidence(node("a1"), report("a1", ago=400)), "warning", "agent on a1"),
        (
            evidence(node("a1"), report("a1", ago=1, **{"moorage.dev/report-error": "no socket"})),
            "warning",
            "no socket",
        ),
    ],
    "policies": [
        (evidence(node("a1"), spread_policy(group("a"))), "ok", "No policy"),
        (
            evidence(spread_policy(group("a", min=2, max=1))),
            "error",
            "default/web is invalid: group a has a min",
        ),
        (
            evidence(manifest(OURS, "PlacementRule", "gpu", spec={"require": "1 +"})),
            "error",
            "gpu is invalid",
        ),
        (evidence(node("a1"), spread_policy(group("a"), group("b"))), "warning", "default/web (b)"),
    ],
    "autoscalers": [
        (evidence(), "note", "placeholder pods"),
        (evidence(placed("karpenter-1")), "warning", "runs karpenter"),
    ],
}


@pytest.mark.parametrize(
    ("check", "given", "level", "words"),
    [
        pytest.param(check, *case, id=f"{check}: {case[1]}, {case[2]}")
        for check in CASES
        for case in CASES[check]
    ],
)
def test_finding(check, given, level, words):
    (finding,) = examine(given)[check]

    assert (finding.level, bool(finding.fix)) == (level, level != "ok")
    assert words in f"{finding.message} {finding.fix}"


GPU_EXTENDER = {"urlPrefix": "http://gpu-extender.invalid/scheduler", "filterVerb": "predicates"}
OTHER_EXTENDERS = {
    "for a resource": GPU_EXTENDER | {"managedResources": [{"name": "example.com/gpu"}]},
    "that only filters": GPU_EXTENDER | {"httpTimeout": "1s"},
    "that also scores": GPU_EXTENDER | {"prioritizeVerb": "priorities"},
    "that binds": GPU_EXTENDER | {"prioritizeVerb": "priorities", "bindVerb": "bind"},
    "with other verbs": GPU_EXTENDER | {"prioritizeVerb": "score"},
    "of open-local": GPU_EXTENDER
    | {"urlPrefix": "http://10.0.0.9:23000/scheduler", "prioritizeVerb": "priorities"},
}


@pytest.mark.parametrize("other", OTHER_EXTENDERS.values(), ids=OTHER_EXTENDERS.keys())
@pytest.mark.parametrize("url", [URL, "https://moorage-gateway.moorage-system.svc", "http://10.0.0.1"])
def test_another_extender_with_the_same_route_is_not_judged(other, url):
    config = kube_scheduler_config(url, None, SchedulerSettings())

    def findings(*extenders):
        file = msgspec.convert(config | {"extenders": extenders}, SchedulerFile)
        return examine(evidence(file=file))

    alone = findings(*config["extenders"])
    assert findings(other, *config["extenders"]) == findings(*config["extenders"], other) == alone
    assert [alone[check][0].level for check in ("scheduler-config", "node-cache", "timeouts")] == ["ok"] * 3
    (finding,) = findings(other)["scheduler-config"]
    assert (finding.level, other["urlPrefix"] in finding.message) == ("error", True)


def test_moorages_faulty_entry_is_judged_and_not_a_sound_one_of_another_extender():
    file = scheduler(preemptVerb="")
    file.extenders.insert(0, scheduler(urlPrefix=GPU_EXTENDER["urlPrefix"]).extenders[0])

    (finding,) = examine(evidence(file=file))["scheduler-config"]

    assert "preemptVerb" in finding.message


def test_controller_needs_to_evict_only_where_a_policy_rebalances():
    def rights(**spec):
        return set(map(str, needs(evidence(spread_policy(group("a"), **spec)).listing)["controller"]))

    assert rights(rebalance=True) - rights() == {"create pods/eviction"}
    assert "patch spreadpolicies.moorage.dev/status" in rights()


@pytest.mark.parametrize("more", ["", ', "extender.urlPrefix": "http://b"'], ids=["sound", "duplicate key"])
def test_volcanos_secret_is_not_shown(more):
    url = "http://volcano:tiger-lily@gateway:8715"
    (conf,) = volcano(urlPrefix=url)["volcano"].values()

    findings = examine(evidence(volcano={"conf": conf.replace(f'"{url}"', f'"{url}"{more}')}))

    assert "gateway:8715" in findings["volcano"][0].message
    assert "tiger-lily" not in repr(findings)


def test_other_peoples_text_reaches_the_terminal_as_text():
    console = Console(file=io.StringIO(), force_terminal=True, width=200)

    print_findings(examine(evidence(problem="[bold]x[/] \x1b[2J :smile:")), console)

    assert r"[bold]x[/] \x1b[2J :smile:" in console.file.getvalue()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("kind: Pod", "expected one KubeSchedulerConfiguration, found 0"),
        ("kind: KubeSchedulerConfiguration\nextenders: [{urlPrefix: a, httpTimeout: x}]", "not a duration"),
    ],
)
def test_bad_scheduler_file(tmp_path, text, cause):
    (tmp_path / "file").write_text(text)

    with pytest.raises(UserError, match=cause):
        read_scheduler_file(tmp_path / "file")


def test_page_lists_every_check():
    section = (CHECKOUT / "docs/doctor.md").read_text().partition("## Checks")[2]
    of_features = [check.name for feature in FEATURES.all for check in feature.checks]

    assert re.findall(r"(?m)^\| `(.*?)`", section) == list(dict.fromkeys([*CHECKS, *of_features]))


def test_a_key_with_no_value_is_absent_as_it_is_to_the_scheduler(tmp_path):
    file = tmp_path / "scheduler.yaml"
    file.write_text("kind: KubeSchedulerConfiguration\nextenders:\n- urlPrefix: http://a\n  bindVerb:\n")

    assert [each.bind_verb for each in read_scheduler_file(file).extenders] == [""]


def test_pods_that_have_long_waited_on_a_policy_are_reported():
    def waiting(name, minutes, **labels):
        made = pod_manifest(name, owner=None, **labels)
        made["metadata"]["creationTimestamp"] = timestamp(NOW - 60 * minutes)
        return made

    huge = waiting("huge", 30, app="other")
    huge["spec"]["containers"][0]["resources"] = {"requests": {"cpu": 500}}
    objects = node("b1"), spread_policy(group("a")), waiting("old", 30), waiting("new", 1), huge

    (finding,) = examine(evidence(*objects))["waiting"]

    assert finding.message.startswith(
        "Waiting for 30 minutes on SpreadPolicy default/web: default/old. Moorage"
    )


@pytest.mark.parametrize("reason", ["ExemptNamespace", "SchedulerNotWired", "OfALaterRelease"])
def test_a_policy_that_is_not_enforced_is_an_error_whatever_the_reason(reason):
    condition = {"type": "Ready", "status": "False", "reason": reason, "message": "Why"}
    policy = spread_policy(group("a")) | {"status": {"conditions": [condition]}}
    (finding,) = examine(evidence(node("a1"), policy))["policies"][:1]
    assert (finding.level, finding.message) == (
        "error",
        f"Not enforced ({reason}): SpreadPolicy default/web. Why.",
    )
