"""Why a node is refused, with the numbers that `detail` carries."""

from collections.abc import Sequence
from functools import lru_cache

from moorage.model.policy import Rejection
from moorage.model.quantity import show_amount
from moorage.model.timestamp import timestamp
from moorage.model.topology.report import Report
from moorage.policies.numa.ledger import Ledger
from moorage.policies.numa.machine import Machine, Step, Vector, Zones, widths

NO_ROOM = "node's NUMA zones have no room to align the pod"
TOO_SMALL = "node's NUMA zones are too small for the pod"
UNEVEN = "pod's resources would span different numbers of the node's NUMA zones"
INVALID = "node's topology report is invalid"
STALE = "node's topology report is stale"
NO_REPORT = Rejection("node has no topology report yet")
JUST_REFUSED = Rejection("node's kubelet has just failed to align a pod like this one")


def no_room(ledger: Ledger, steps: Sequence[Step], held: int, *, brief: bool) -> Rejection:
    if brief:
        return Rejection(NO_ROOM)
    waiting = ((len(ledger.unreported), "not reported yet"), (held, "on their way"))
    notes = "".join(f"; pods {what}: {count}" for count, what in waiting if count)
    return Rejection(
        NO_ROOM,
        f"{_needs(ledger.machine, steps)}; free in {_zones(ledger, ledger.likely_free, steps)}{notes}",
    )


def never_fits(ledger: Ledger, step: Step, *, brief: bool) -> Rejection:
    machine = ledger.machine
    uneven = machine.policy == "restricted" and 0 not in widths(machine, step.need)
    detail = "" if brief else f"{_needs(machine, [step])}; in all in {_zones(ledger, machine.sizes, [step])}"
    return Rejection(UNEVEN if uneven else TOO_SMALL, detail)


def stale(report: Report) -> Rejection:
    cause = f"; the agent says: {report.reporter_error}" if report.reporter_error else ""
    return Rejection(STALE, f"the last heartbeat was at {timestamp(report.heartbeat)}{cause}")


def _needs(machine: Machine, steps: Sequence[Step]) -> str:
    needs = ", then ".join(_amounts(machine.resources, step.need, step.need) for step in steps)
    return f"needs {needs} under {machine.policy}"


def _zones(ledger: Ledger, vectors: Zones, steps: Sequence[Step]) -> str:
    asked = tuple(map(any, zip(*(step.need for step in steps), strict=True)))
    pairs = zip(ledger.report.zones, vectors, strict=True)
    return ", in ".join(
        f"zone {zone.id}: {_amounts(ledger.machine.resources, each, asked)}" for zone, each in pairs
    )


@lru_cache(maxsize=16384)  # A zone is described alike to every pod that it is too full for.
def _amounts(resources: tuple[str, ...], vector: Vector, asked: Vector) -> str:
    columns = zip(resources, vector, asked, strict=True)
    return " and ".join(f"{show_amount(name, amount)} {name}" for name, amount, wanted in columns if wanted)
