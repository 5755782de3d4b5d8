"""Checks of kube-scheduler: by the calls that it makes, and by its configuration if that is given."""

from collections.abc import Iterator

from moorage.cluster.kinds import NODES, PODS, WORKLOAD_KINDS
from moorage.cluster.timestamp import timestamp, unix_time
from moorage.framework.pipeline import SMALLEST_SAMPLE
from moorage.framework.views.findings import Finding, Level, NoEvidenceError, or_ok, some
from moorage_cli.doctor.evidence import NAME_LABEL, Evidence
from moorage_cli.doctor.scheduler_file import Extender
from moorage_cli.doctor.volcano import VOLCANO_ROUTES
from moorage_cli.scheduler_config import DEFAULT_SCHEDULER

WIRE_IT_IN = (
    "Wire Moorage in with `moorage install` or `moorage scheduler-config`, restart the scheduler, "
    "and see that it can reach the gateway."
)
NO_CALL_YET = ("kube-scheduler has not called yet.", "Create a pod, or pass --scheduler-config.")
_CLOCK_SLACK_SECONDS = 2


def check_calls(evidence: Evidence) -> list[Finding]:
    gateway = evidence.gateway
    count, volcano = int(gateway.total("moorage_filter_candidates_count")), gateway.calls(VOLCANO_ROUTES)
    since = gateway.last_call[0] if gateway.last_call else gateway.largest("process_start_time_seconds")
    unasked, replicas = _placed_after(since, evidence), evidence.count_pods("gateway")
    # Those who wire Moorage into Volcano alone mean kube-scheduler to go its own way.
    if since and unasked and (count or not volcano or evidence.scheduler_file):
        message = f"No call from kube-scheduler since {timestamp(since)}, yet it has placed {some(unasked)}."
        if replicas > gateway.replicas:
            fix = f"It may be calling another of the {replicas} gateways: give a --url for each. If not: "
            return [Finding(Level.WARNING, message, fix + WIRE_IT_IN)]
        return [Finding(Level.ERROR, message, WIRE_IT_IN)]
    seen = [f"kube-scheduler has made {count} filter calls, the last at {timestamp(since)}."] if count else []
    seen += [f"Volcano has made {volcano} calls."] if volcano else []
    if not seen:
        fix = f"Create a pod and look again. If there is still no call: {WIRE_IT_IN}"
        return [Finding(Level.WARNING, "No scheduler has called this gateway since it started.", fix)]
    return [Finding(Level.OK, " ".join(seen))]


def _placed_after(moment: float, evidence: Evidence) -> list[str]:
    """Pods of workloads alone: a bare pod may have come with its node's name, and met no scheduler."""
    names = _wired_schedulers(evidence)
    return [
        pod.key
        for pod in evidence.known_cluster.all(PODS).values()
        if pod.node
        and pod.scheduler in names
        and pod.owner
        and (pod.owner.group, pod.owner.kind) in WORKLOAD_KINDS
        and moment + _CLOCK_SLACK_SECONDS < unix_time(pod.created) < evidence.now - _CLOCK_SLACK_SECONDS
    ]


def _wired_schedulers(evidence: Evidence) -> set[str]:
    """The names of the kube-schedulers that are meant to call."""
    if evidence.scheduler_file:
        return evidence.scheduler_file.names
    if not evidence.count_pods("scheduler"):
        return {DEFAULT_SCHEDULER}
    # The chart runs a second scheduler. Moorage's own pods may have a third, which calls nobody.
    pods = evidence.known_cluster.all(PODS).values()
    in_use = {pod.scheduler for pod in pods if pod.labels.get(NAME_LABEL) != "moorage" and not pod.job}
    return in_use - {DEFAULT_SCHEDULER}


def check_node_cache(evidence: Evidence) -> list[Finding]:
    extender = evidence.extender
    fix = "Set nodeCacheCapable: true in Moorage's entry under extenders, and restart the scheduler."
    harm = "Whole nodes are slow to send, and recent schedulers then score every node as empty."
    if extender and not extender.node_cache_capable:
        return [Finding(Level.WARNING, f"nodeCacheCapable is not set. {harm}", fix)]
    last = None if extender and isinstance(evidence.gateway_or_cause, str) else evidence.gateway.last_call
    if last and last[1] == "nodes":
        return [Finding(Level.WARNING, f"kube-scheduler calls without nodeCacheCapable. {harm}", fix)]
    if not last and not extender:
        raise NoEvidenceError(*NO_CALL_YET)
    return [Finding(Level.OK, "nodeCacheCapable is on: kube-scheduler sends names only.")]


def sample_size(nodes: int, percentage: int = 0) -> int:
    """The number of feasible nodes after which kube-scheduler stops looking."""
    percentage = percentage or max(5, 50 - nodes // 125)
    return min(nodes, max(SMALLEST_SAMPLE, nodes * percentage // 100))


def check_sampling(evidence: Evidence) -> list[Finding]:
    nodes = len(evidence.cluster(NODES).nodes)
    if nodes <= SMALLEST_SAMPLE:
        return [Finding(Level.OK, f"kube-scheduler takes no sample of {SMALLEST_SAMPLE} nodes or fewer.")]
    if evidence.scheduler_file:
        most = min(sample_size(nodes, each) for each in evidence.scheduler_file.percentages)
    elif not (most := int(evidence.gateway.largest("moorage_filter_most_candidates"))):
        raise NoEvidenceError(*NO_CALL_YET)
    elif sample_size(nodes) < most < nodes:
        return [Finding(Level.OK, f"Offered up to {most} of {nodes} nodes, more than the default sample.")]
    elif most < sample_size(nodes):
        raise NoEvidenceError(
            f"At most {most} of {nodes} nodes were offered: a small sample, or all that had room.",
            "Pass --scheduler-config.",
        )
    if most >= nodes:
        return [Finding(Level.OK, f"kube-scheduler looks at all {nodes} nodes.")]
    message = (
        f"kube-scheduler offers a sample of {most} of the {nodes} nodes. No limit breaks, "
        "but a pod whose group the sample misses waits for another try."
    )
    return [Finding(Level.WARNING, message, "Set percentageOfNodesToScore: 100, if small groups matter.")]


def check_scheduler_file(evidence: Evidence) -> list[Finding]:
    if not evidence.scheduler_file:
        raise NoEvidenceError("kube-scheduler's file was not given.", "Pass --scheduler-config.")
    if not (extender := evidence.extender):
        message = "No extender's urlPrefix and filterVerb lead to Moorage."
        if others := [
            each.url_prefix for each in evidence.scheduler_file.extenders or () if each.has_our_filter
        ]:
            message += (
                f" {some(others)} has the same route, but neither Moorage's address nor its other verbs."
            )
        return [Finding(Level.ERROR, message, WIRE_IT_IN)]
    return or_ok(_faults(extender), f"It calls {extender.url_prefix}.")


def _faults(extender: Extender) -> Iterator[Finding]:
    take_ours = "Take the entry that `moorage scheduler-config` prints."
    if extender.bind_verb:
        yield Finding(Level.ERROR, "bindVerb is set, but Moorage never binds.", "Remove bindVerb.")
    if not extender.preempt_verb:
        message = "Without preemptVerb, pods can be evicted from a node that Moorage then refuses."
        yield Finding(Level.WARNING, message, take_ours)
    if not extender.prioritize_verb:
        yield Finding(Level.WARNING, "Without prioritizeVerb, Moorage's scores are never used.", take_ours)
    if extender.managed_resources:
        names = some(str(each.get("name")) for each in extender.managed_resources)
        message = f"Only pods that request {names} reach Moorage. All others are placed unchecked."
        yield Finding(Level.WARNING, message, "Remove managedResources.")
    if extender.ignorable:
        message = "With ignorable: true, pods are bound unchecked while Moorage is down, and pass its limits."
        fix = "Run `moorage install static-pod`, or set ignorable: false as docs/installer.md describes."
        yield Finding(Level.WARNING, message, fix)
