"""What the change did: the difference between the dump's pods and those at the end."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set

import msgspec

from moorage.cluster.kinds import PODS
from moorage.cluster.record import object_key
from moorage.cluster.state import Cluster
from moorage.features.registry import FEATURES
from moorage.features.spread.survey import survey
from moorage.framework.clocks import command_engine
from moorage.framework.config import Config
from moorage.framework.impact import audit_impacts
from moorage.framework.views.gates import explain_gates
from moorage_cli.sandbox.client import Object
from moorage_cli.sandbox.placements import is_active
from moorage_cli.simulate.objects import Name, controller_of, name_of, of_kind
from moorage_cli.simulate.settling import refusal
from moorage_cli.simulate.wiring import Wiring


class PlacedPod(msgspec.Struct, order=True):
    pod: str
    node: str


class PendingPod(msgspec.Struct, order=True, rename="camel"):
    pod: str
    reason: str
    in_dump: bool
    """Whether the pod was Pending before the change too."""


class GroupCount(msgspec.Struct):
    name: str
    wanted: int
    actual: int


class Stranding(msgspec.Struct):
    pods: int
    """How many new pods wait. A rolling update stops there, so more may be left."""
    reason: str


class InvalidPolicy(msgspec.Struct):
    policy: str
    cause: str


class WorkloadResult(msgspec.Struct):
    kind: str
    namespace: str
    name: str
    placed: list[PlacedPod] = []
    removed: list[PlacedPod] = []
    pending: list[PendingPod] = []
    policy: str = ""
    groups: list[GroupCount] = []
    """All of its pods, old ones included, under `policy`."""
    error: str = ""
    """Why its controller cannot create pods."""
    stranded: Stranding | None = None
    """What Moorage keeps waiting at its next rollout."""


class SimulationResult(msgspec.Struct):
    ok: bool
    placed: int
    removed: int
    pending: int
    unsettled: str
    """What was still happening at the timeout."""
    workloads: list[WorkloadResult]
    notes: list[str]
    invalid: list[InvalidPolicy]


def compare(
    before: Iterable[Object],
    after: Iterable[Object],
    failures: Mapping[Name, str],
    schedulers: Collection[str],
) -> dict[Name, WorkloadResult]:
    """`before` and `after` have pods and ReplicaSets."""
    before, after = list(before), list(after)
    above = {name_of(each): controller_of(each) for each in of_kind((*before, *after), "ReplicaSet")}
    found: defaultdict[Name, WorkloadResult] = defaultdict(lambda: WorkloadResult("", "", ""))

    def workload(name: Name) -> WorkloadResult:
        name = above.get(name) or name
        found[name].kind, found[name].namespace, found[name].name = name
        return found[name]

    old, new = _active_pods(before), _active_pods(after)
    for uid, pod in (old | new).items():
        owner, key = controller_of(pod) or name_of(pod), object_key(*name_of(pod)[1:])
        was, now = (pods[uid]["spec"].get("nodeName", "") if uid in pods else "" for pods in (old, new))
        if uid not in new:
            workload(owner).removed.append(PlacedPod(key, was))
        elif not now:
            workload(owner).pending.append(PendingPod(key, _reason(pod, schedulers), uid in old))
        elif not was:
            workload(owner).placed.append(PlacedPod(key, now))
    for name, message in failures.items():
        workload(name).error = message
    for each in found.values():
        each.placed.sort()
        each.removed.sort()
        each.pending.sort()
    return dict(sorted(found.items()))


def add_groups(workloads: Mapping[Name, WorkloadResult], cluster: Cluster, exempt: Set[str]) -> None:
    """An enforced policy comes last, and so wins over an audited one."""
    for spread in (*survey(cluster, exempt, audit=True), *survey(cluster, exempt)):
        cohort, plan = spread.cohort, spread.plan
        if workload := workloads.get(Name(cohort.kind, cohort.namespace, cohort.name)):
            workload.policy = plan.title + (" (Audit)" if plan.audit else "")
            workload.groups = [
                GroupCount(share.name, spread.wanted.get(share.name, 0), spread.actual[share.name])
                for share in plan.shares
            ]


def add_gate_reasons(workloads: Iterable[WorkloadResult], cluster: Cluster, config: Config) -> None:
    """The scheduler says of a gated pod only that it is gated."""
    engine = command_engine(config)
    for pending in (each for workload in workloads for each in workload.pending):
        if (pod := cluster.all(PODS).get(pending.pod)) and pod.gates:
            pending.reason = explain_gates(pod, engine, cluster, time.time()).summary


def policy_notes(cluster: Cluster, config: Config, wiring: Wiring) -> Iterator[str]:
    """The policies that have no effect on some of their pods, and what the audited ones would do."""
    idle: dict[str, str] = {}
    for policies, pods in FEATURES.catalog.selections(cluster, config):
        for each in (each for each in policies if each.mode == "Enforce"):
            if each.enforce_at == "Admission" and not wiring.has_webhook:
                idle[each.title] = "the dump has Moorage without its webhook"
            elif each.enforce_at == "Scheduling" and wiring.schedulers.get(pods[0].scheduler) is False:
                idle[each.title] = f"its pods go to {pods[0].scheduler}, which does not call Moorage"
    yield from (f"{title} is not enforced: {why}." for title, why in sorted(idle.items()))
    for found in filter(None, audit_impacts(FEATURES.catalog, cluster, config)):
        what = f"would move {found.move} and strand {found.strand} pods of {found.workload}"
        yield f"Enforcing {found.policy.title} {what}: {found.reason}."


def sum_up(
    workloads: Collection[WorkloadResult],
    unsettled: str,
    notes: list[str],
    invalid: Sequence[InvalidPolicy] = (),
) -> SimulationResult:
    pending = sum(len(each.pending) for each in workloads)
    return SimulationResult(
        ok=not (pending or unsettled or invalid or any(each.error or each.stranded for each in workloads)),
        placed=sum(len(each.placed) for each in workloads),
        removed=sum(len(each.removed) for each in workloads),
        pending=pending,
        unsettled=unsettled,
        workloads=list(workloads),
        notes=notes,
        invalid=list(invalid),
    )


def _active_pods(items: Iterable[Object]) -> dict[str, Object]:
    return {pod["metadata"]["uid"]: pod for pod in of_kind(items, "Pod") if is_active(pod)}


def _reason(pod: Object, schedulers: Collection[str]) -> str:
    scheduler = pod["spec"]["schedulerName"]
    if scheduler in schedulers:
        return str(refusal(pod).get("message", "The scheduler has not finished with it."))
    hint = (
        ""
        if "volcano" in scheduler
        else f" If that is a kube-scheduler, add --scheduler-name {scheduler} or --stock-scheduler."
    )
    return f"Not simulated: it asks for the scheduler {scheduler}, which the sandbox does not run.{hint}"
