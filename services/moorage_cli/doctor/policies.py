"""Checks of the objects that Moorage acts on: policies, and the agents' reports."""

from collections.abc import Iterator
from itertools import islice

from moorage.cluster.kinds import NODES, PODS
from moorage.cluster.pod import GATE, Pod
from moorage.cluster.policy_object import PolicyObject
from moorage.cluster.state import Cluster
from moorage.cluster.timestamp import unix_time
from moorage.features.registry import FEATURES, RESOURCES
from moorage.framework.clocks import command_engine
from moorage.framework.room import SCHEDULER
from moorage.framework.views.explanation import Explanation
from moorage.framework.views.findings import Finding, Level, or_ok, some
from moorage_cli.doctor.evidence import Evidence
from moorage_cli.doctor.scheduler import WIRE_IT_IN

_CHECKED_KINDS = [kind for kind in RESOURCES if issubclass(kind.type, PolicyObject)]
_AUTOSCALERS = ("cluster-autoscaler", "karpenter")
_MAX_FINDINGS = 20
_MAX_EXPLAINED = 100
LONG_WAIT_SECONDS = 300
_FIXES = {
    "SchedulerNotWired": f"{WIRE_IT_IN} A kubeadm or Helm upgrade can undo the wiring.",
    "NoWorker": "Give that worker a replica in the chart's values.",
    "NoExtender": "Set extender.enabled in the chart, or enforceAt: Admission in the policy.",
    "NoVolcano": "Give it a podSelector or a namespaceSelector, or install Volcano.",
    "NoWebhook": "See the check `gates`.",
    "NoMetrics": "See the check `metrics`.",
    "ExemptNamespace": "Move it and its pods to another namespace, or take this one out of exemptNamespaces.",
}


def invalid_objects(cluster: Cluster) -> list[tuple[str, str]]:
    """The title of each policy or topology report that Moorage cannot apply, with the cause."""
    errors = {
        f"{RESOURCES[kind].kind} {key}": each.error
        for kind in _CHECKED_KINDS
        for key, each in cluster.all(kind).items()
        if each.error
    }
    errors |= {each.title: each.error for each in FEATURES.catalog.all(cluster).values() if each.error}
    return sorted(errors.items())


def check_policies(evidence: Evidence) -> list[Finding]:
    cluster = evidence.cluster(NODES, *_CHECKED_KINDS)
    invalid = invalid_objects(cluster)
    fix = "Correct or delete it. Until then, the pods that it concerns may wait."
    findings = [
        Finding(Level.ERROR, f"{title} is invalid: {error}", fix) for title, error in invalid[:_MAX_FINDINGS]
    ]
    if rest := invalid[_MAX_FINDINGS:]:
        findings.append(Finding(Level.ERROR, f"Invalid too: {some(title for title, _ in rest)}.", fix))
    return or_ok([*findings, *_unenforced(cluster)], "No policy or topology report is invalid or unenforced.")


def _unenforced(cluster: Cluster) -> Iterator[Finding]:
    """Only the controller knows which schedulers call, so this goes by the conditions that it writes."""
    titles: dict[tuple[str, str], list[str]] = {}
    for each in FEATURES.catalog.all(cluster).values():
        if each.is_amiss and not each.error:
            titles.setdefault(each.state, []).append(each.title)
    for (reason, message), policies in titles.items():
        yield Finding(
            Level.ERROR,
            f"Not enforced ({reason}): {some(policies)}. {message}.",
            _FIXES.get(reason, "See its Ready condition."),
        )


def check_waiting(evidence: Evidence) -> list[Finding]:
    """Ask `explain` about one pod of each owner."""
    cluster, engine = evidence.cluster(NODES, PODS, *_CHECKED_KINDS), command_engine(evidence.config)
    by_owner: dict[object, list[Pod]] = {}
    for pod in sorted(cluster.all(PODS).values(), key=lambda pod: (pod.created, pod.key)):
        if pod.pending and 0 < unix_time(pod.created) < evidence.now - LONG_WAIT_SECONDS:
            by_owner.setdefault((pod.namespace, pod.owner or pod.uid), []).append(pod)
    findings = []
    for pods in islice(by_owner.values(), _MAX_EXPLAINED):
        found = FEATURES.explain(pods[0].key, engine, cluster, evidence.now)
        if found and _is_up_to_a_policy(found, pods[0]):
            minutes = int(evidence.now - unix_time(pods[0].created)) // 60
            whom = some(each.replace("/", " ", 1) for each in found.objects) or some(found.policies)
            names = some((pod.key for pod in pods), 3)
            message = f"Waiting for {minutes} minutes on {whom}: {names}. {found.summary}"
            fix = " ".join([*found.remedies[:1], f"See `moorage explain {pods[0].key}`."])
            findings.append(Finding(Level.WARNING, message, fix))
    return or_ok(
        findings[:_MAX_FINDINGS], f"No pod has waited on a policy for {LONG_WAIT_SECONDS // 60} minutes."
    )


def _is_up_to_a_policy(found: Explanation, pod: Pod) -> bool:
    if found.verdict == "gated":
        return pod.gates == (GATE,)
    return found.verdict in ("blocked", "held") or (
        found.verdict == "scheduler" and any(each.policy != SCHEDULER for each in found.reasons)
    )


def check_autoscalers(evidence: Evidence) -> list[Finding]:
    pods = evidence.known_cluster.all(PODS).values()
    found = [name for name in _AUTOSCALERS if any(name in pod.name and pod.active for pod in pods)]
    message = (
        f"{f'This cluster runs {some(found)}. ' if found else ''}Node autoscalers do not see an extender's "
        "rejections, so a pod that waits for a full group may trigger no scale-up."
    )
    fix = (
        "Run low-priority placeholder pods with the group's node selector, give its node pool a minimum "
        "size, set whenFull: Overflow, or use enforceAt: Admission."
    )
    return [Finding(Level.WARNING if found else Level.NOTE, message, fix)]
