"""Checks of the objects that Moorage acts on: policies, and the agents' reports."""

from collections.abc import Iterator, Set
from itertools import chain

from moorage.cluster.kinds import NODES, PODS
from moorage.cluster.policy_object import PolicyObject
from moorage.cluster.record import object_key
from moorage.cluster.state import Cluster
from moorage.features.rules.compiled import compiled_rules
from moorage.features.spread.lookup import plans
from moorage.features.spread.plan import Plan
from moorage.features.spread.records import SpreadPolicy
from moorage.features.spread.survey import grouping
from moorage.features.topology.kinds import NODE_REPORTS
from moorage.framework.views.findings import Finding, Level, or_ok, some
from moorage.kube.resources import RESOURCES
from moorage_cli.doctor.evidence import Evidence

_CHECKED_KINDS = [kind for kind in RESOURCES if issubclass(kind.type, PolicyObject)]
_AUTOSCALERS = ("cluster-autoscaler", "karpenter")
_MOST_FINDINGS = 20


def invalid_objects(cluster: Cluster) -> list[tuple[str, str]]:
    """The title of each policy or topology report that Moorage cannot apply, with the cause."""
    errors = {
        f"{RESOURCES[kind].kind} {key}": each.error
        for kind in _CHECKED_KINDS
        for key, each in cluster.all(kind).items()
        if each.error
    }
    errors |= {_title(plan): plan.error for plan in _plans(cluster) if plan.error}
    errors |= {
        f"PlacementRule {each.rule.name}": each.error for each in compiled_rules(cluster) if each.error
    }
    return sorted(errors.items())


def check_policies(evidence: Evidence) -> list[Finding]:
    cluster = evidence.cluster(NODES, *_CHECKED_KINDS)
    invalid = invalid_objects(cluster)
    fix = "Correct or delete it. Until then, the pods that it concerns may wait."
    findings = [
        Finding(Level.ERROR, f"{title} is invalid: {error}", fix) for title, error in invalid[:_MOST_FINDINGS]
    ]
    if rest := invalid[_MOST_FINDINGS:]:
        findings.append(Finding(Level.ERROR, f"Invalid too: {some(title for title, _ in rest)}.", fix))
    findings += _idle_plans(cluster, evidence.config.exempt_namespaces)
    return or_ok(findings, "No policy or topology report is invalid.")


def _idle_plans(cluster: Cluster, exempt_namespaces: Set[str]) -> Iterator[Finding]:
    exempt, empty = [], []
    for plan in _plans(cluster):
        peopled = grouping(plan, cluster).members
        # A PropagationPolicy can select workloads of other namespaces.
        if isinstance(plan.policy, SpreadPolicy) and plan.policy.namespace in exempt_namespaces:
            exempt.append(_title(plan))
        elif names := [each.name for each in plan.shares if each.weight and each.name not in peopled]:
            empty.append(f"{_title(plan)} ({some(names)})")
    if exempt:
        fix = "Move the workload, or take its namespace out of exemptNamespaces."
        yield Finding(Level.WARNING, f"In an exempt namespace, and so without effect: {some(exempt)}.", fix)
    if empty:
        fix = "Correct their node selectors, or add nodes."
        yield Finding(Level.WARNING, f"Groups have no nodes in {some(empty)}.", fix)


def check_agents(evidence: Evidence) -> list[Finding]:
    cluster, settings = evidence.cluster(NODES, NODE_REPORTS), evidence.config.numa
    reports = [each for each in cluster.all(NODE_REPORTS).values() if each.name in cluster.nodes]
    findings = []
    if stale := [each.name for each in reports if 0 < each.heartbeat < evidence.now - settings.stale_after]:
        level = Level.ERROR if settings.when_stale == "reject" else Level.WARNING
        message = f"Stale: no heartbeat for over {settings.stale_after:g}s from the agent on {some(stale)}."
        fix = "See that the agent runs there, and read its log. If it is gone for good, delete its report."
        findings.append(Finding(level, message, fix))
    if failing := {each.name: each.reporter_error for each in reports if each.reporter_error}:
        message = f"The agent cannot read {some(failing)}: {failing[min(failing)]}"
        fix = "See that its pod mounts the kubelet's directories and may reach the kubelet."
        findings.append(Finding(Level.WARNING, message, fix))
    alive = sum(each.heartbeat > 0 for each in reports)
    return or_ok(findings, f"All {alive} agents are current." if alive else "No node has Moorage's agent.")


def check_autoscalers(evidence: Evidence) -> list[Finding]:
    pods = evidence.known_cluster.all(PODS).values()
    found = [name for name in _AUTOSCALERS if any(name in pod.name and pod.active for pod in pods)]
    message = (
        f"{f'This cluster runs {some(found)}. ' if found else ''}Node autoscalers do not see an extender's "
        "rejections, so a pod that waits for a full group may trigger no scale-up."
    )
    fix = (
        "Run low-priority placeholder pods with the group's node selector, give its node pool a minimum "
        "size, or set whenFull: Overflow."
    )
    return [Finding(Level.WARNING if found else Level.NOTE, message, fix)]


def _plans(cluster: Cluster) -> list[Plan]:
    return list(dict.fromkeys(chain.from_iterable(plans(cluster).values())))


def _title(plan: Plan) -> str:
    return f"{type(plan.policy).__name__} {object_key(plan.policy.namespace, plan.policy.name)}"
