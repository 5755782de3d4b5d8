"""Answers in advance for the nodes that Volcano has yet to ask about.

Once a task holds many nodes, most further calls change nothing: they get the answer that they would
have got beside this one.
"""

from moorage.framework.attempt import SchedulingAttempt
from moorage.framework.holds import Hold, Stage, open_holds
from moorage.framework.node_sets import as_json
from moorage.framework.policy import NodePolicy
from moorage.framework.result import FilterResult
from moorage.framework.volcano.cycle import Changes, after, is_peer
from moorage.framework.volcano.tasks import counted, filter_for_task, open_hold
from moorage.protocol import AdvanceAnswers


def advance_answers(
    attempt: SchedulingAttempt, judged: FilterResult, changes: Changes, now: float
) -> AdvanceAnswers:
    hold = judged.record if isinstance(judged.record, Hold) else open_hold(attempt, now)
    if hold is None or hold.node or not _is_cheap_everywhere(attempt):
        return AdvanceAnswers()
    peers = [
        each
        for each in after(changes, open_holds(attempt.cluster))
        if is_peer(each, attempt.pod) and each.pod.uid != attempt.pod.uid
    ]
    placed: dict[str, set[str]] = {}
    for peer in peers:
        if peer.stage is Stage.PLACED:
            placed.setdefault(peer.node, set()).add(peer.pod.uid)
    # Whatever such a node shows is news: that the peer is there, or that it is not.
    in_doubt = {peer.node for peer in peers if peer.node and peer.stage is not Stage.PLACED}
    holds = counted(attempt, changes)
    result = filter_for_task(attempt, attempt.everywhere - in_doubt, holds, now)
    if not result.nodes:
        return AdvanceAnswers()
    # Volcano remembers a rejection, so none is given in advance that rests on a hold about to narrow or end.
    firm = [each for each in holds if each.stage is Stage.PLACED]
    free = (
        result.nodes
        if len(firm) == len(holds)
        else attempt.filter(attempt.everywhere, firm, overflow=result.overflow).nodes
    )
    covered = attempt.held(hold) & result.nodes if attempt.holds_nodes else result.nodes
    for name, (_, groups) in result.quotas.items():
        for group, members in groups.items():
            if group not in hold.groups.get(name, ()):
                covered = covered - members
    answers = [("", covered), *((why.reason, nodes - free) for (_, why), nodes in result.rejected.items())]
    return AdvanceAnswers(
        [(reason, as_json(nodes)) for reason, nodes in answers],
        frozenset(peer.pod.uid for peer in peers),
        placed,
    )


def _is_cheap_everywhere(attempt: SchedulingAttempt) -> bool:
    """Widening a hold on nodes has judged them all. Otherwise a rule would be run far beyond the sample."""
    return attempt.holds_nodes or not any(isinstance(policy, NodePolicy) for policy, _ in attempt.demands)
