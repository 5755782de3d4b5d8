"""The outcome, for people."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from moorage.cluster.record import object_key
from moorage_cli.simulate.outcome import PlacedPod, SimulationResult, WorkloadResult

_MAX_NODES = 8
# The scheduler adds that freeing devices or evicting pods would not help either.
_AFTERTHOUGHTS = re.compile(r" (no new claims to deallocate|preemption: ).*")


def report_lines(outcome: SimulationResult) -> Iterator[str]:
    yield f"{outcome.placed} placed, {outcome.removed} removed, {outcome.pending} Pending."
    yield from (f"{each.policy} is invalid: {each.cause}" for each in outcome.invalid)
    if outcome.unsettled:
        yield f"Not settled at the timeout: {outcome.unsettled}. A longer --timeout may change the result."
    for workload in sorted(
        outcome.workloads, key=lambda each: not (each.pending or each.error or each.stranded)
    ):
        yield ""
        yield f"{workload.kind} {object_key(workload.namespace, workload.name)}"
        yield from (f"  {title:<8} {text}" for title, text in _rows(workload))
    if outcome.notes:
        yield ""
        yield from outcome.notes


def _rows(workload: WorkloadResult) -> Iterator[tuple[str, str]]:
    if workload.placed:
        yield "placed", _by_node(workload.placed)
    if workload.removed:
        yield "removed", _by_node(workload.removed)
    if workload.groups:
        shares = ", ".join(f"{group.name} {group.actual}/{group.wanted}" for group in workload.groups)
        yield "groups", f"{shares} (actual/wanted under {workload.policy})"
    reasons = Counter((_AFTERTHOUGHTS.sub("", each.reason), each.in_dump) for each in workload.pending)
    for (reason, in_dump), count in reasons.most_common():
        yield "Pending", f"{count}{', as in the dump' if in_dump else ''}: {reason}"
    if workload.stranded:
        yield "stranded", f"{workload.stranded.pods} at its next rollout. {workload.stranded.reason}"
    if workload.error:
        yield "failed", workload.error


def _by_node(placements: Sequence[PlacedPod]) -> str:
    counts = Counter(each.node or "no node" for each in placements)
    ranked = sorted(counts.items(), key=lambda each: (-each[1], each[0]))
    listed = ", ".join(f"{count} on {node}" for node, count in ranked[:_MAX_NODES])
    if rest := ranked[_MAX_NODES:]:
        listed += f", {sum(count for _, count in rest)} on {len(rest)} more"
    return f"{len(placements)}: {listed}"
