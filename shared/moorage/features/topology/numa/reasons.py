"""Why a node is refused, with the numbers that `detail` carries."""

from collections.abc import Sequence
from functools import lru_cache

from moorage.cluster.quantity import show_amount
from moorage.cluster.rejection import Rejection
from moorage.cluster.timestamp import timestamp
from moorage.features.topology.numa.kubelet.admit import cpus_in, preferred_widths
from moorage.features.topology.numa.kubelet.cpu_manager import splits_a_core
from moorage.features.topology.numa.ledger import NumaUsage
from moorage.features.topology.numa.machine import Machine, Vector, Zones, one_holds, only
from moorage.features.topology.numa.plan import AdmissionPlan, AdmissionStep
from moorage.features.topology.report import Report

NO_ROOM = "node's NUMA zones have no room to align the pod"
TOO_SMALL = "node's NUMA zones are too small for the pod"
UNEVEN = "pod's resources would span different numbers of the node's NUMA zones"
PARTIAL_CORE = "node's kubelet pins only whole cores"
INVALID = "node's topology report is invalid"
STALE = "node's topology report is stale"
NO_REPORT = Rejection("node has no topology report yet")
JUST_REFUSED = Rejection("node's kubelet has just failed to align a pod like this one")


def refusal(ledger: NumaUsage, pod: AdmissionPlan, held: int, *, brief: bool) -> Rejection:
    """Why the kubelet would fail the pod: for its size or its shape, or else for lack of room."""
    machine = ledger.machine
    for need, _ in pod.containers if machine.options else ():
        if splits_a_core(machine, cpus := cpus_in(machine, need)):
            detail = f"a container pins {cpus} cpu, and a core has {machine.threads_per_core} threads"
            return Rejection(PARTIAL_CORE, "" if brief else detail)
    for step in pod.steps:
        if reason := _wrong_size(machine, step.need):
            detail = (
                ""
                if brief
                else f"{_needs(machine, [step])}; in all in {_zones(ledger, machine.sizes, [step])}"
            )
            return Rejection(reason, detail)
    return Rejection(NO_ROOM, "" if brief else _shortage(ledger, pod.steps, held))


def never_fits(machine: Machine, pod: AdmissionPlan) -> bool:
    """Whether the kubelet fails the pod whatever else is on the node."""
    if machine.options and any(splits_a_core(machine, cpus_in(machine, need)) for need, _ in pod.containers):
        return True
    # In scope `pod`, a peak of memory that fits nowhere gives no hint, and the containers may still fit.
    others = [each for each in range(len(machine.resources)) if each not in machine.memory]
    needs = [*(need for need, _ in pod.containers), *(only(need, others) for need, _ in pod.steps)]
    return any(_wrong_size(machine, need) for need in needs)


def _wrong_size(machine: Machine, need: Vector) -> str:
    if one_holds(machine.sizes, need):
        return ""
    if not machine.requires_alignment:  # The device manager fails no pod there.
        need = only(need, [each for each in range(len(need)) if each not in machine.devices])
    widths = preferred_widths(machine, need)
    if 0 in widths or (machine.policy == "single-numa-node" and widths != {1}):
        return TOO_SMALL
    return UNEVEN if machine.policy == "restricted" and len(widths) > 1 else ""


def _shortage(ledger: NumaUsage, steps: Sequence[AdmissionStep], held: int) -> str:
    machine, state = ledger.machine, ledger.likely
    notes = [_needs(machine, steps), f"free in {_zones(ledger, state.free, steps)}"]
    groups = list(dict.fromkeys(filter(None, state.memory_groups)))
    if groups and (machine.policy != "single-numa-node"):
        names = ("+".join(str(ledger.report.zones[zone].id) for zone in group) for group in groups)
        notes.append(f"memory groups: {', '.join(names)}")
    counts = {
        "unhealthy devices": sum(machine.unlocated_devices),
        "pods not reported yet": ledger.unreported_pods,
        "pods on their way": held,
    }
    return "; ".join(notes + [f"{what}: {count}" for what, count in counts.items() if count])


def stale(report: Report) -> Rejection:
    cause = f"; the agent says: {report.reporter_error}" if report.reporter_error else ""
    return Rejection(STALE, f"the last heartbeat was at {timestamp(report.heartbeat)}{cause}")


def _needs(machine: Machine, steps: Sequence[AdmissionStep]) -> str:
    needs = ", then ".join(_amounts(machine.resources, step.need, step.need) for step in steps)
    return f"needs {needs} under {machine.policy}"


def _zones(ledger: NumaUsage, vectors: Zones, steps: Sequence[AdmissionStep]) -> str:
    asked = tuple(map(any, zip(*(step.need for step in steps), strict=True)))
    pairs = zip(ledger.report.zones, vectors, strict=True)
    return ", in ".join(
        f"zone {zone.id}: {_amounts(ledger.machine.resources, each, asked)}" for zone, each in pairs
    )


@lru_cache(maxsize=16384)  # A zone is described alike to every pod that it is too full for.
def _amounts(resources: tuple[str, ...], vector: Vector, asked: Vector) -> str:
    columns = zip(resources, vector, asked, strict=True)
    return " and ".join(f"{show_amount(name, amount)} {name}" for name, amount, wanted in columns if wanted)
