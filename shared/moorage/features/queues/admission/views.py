"""What `explain` and `state` say of a selected job that is held."""

import time
from collections.abc import Iterator

from moorage.cluster.pod import Pod
from moorage.cluster.quantity import show_amount
from moorage.cluster.record import object_key
from moorage.cluster.state import Cluster
from moorage.features.queues.admission.decision import JobDecision
from moorage.features.queues.admission.line import GAVE_WAY, Line
from moorage.features.queues.budgets.balance import SPENT, UNKNOWN
from moorage.features.queues.limits import NEVER_FITS, REMEDY
from moorage.features.queues.selection.coverage import selecting_policies
from moorage.features.queues.selection.policy import AdmittedPods
from moorage.features.queues.usage import Account
from moorage.framework.engine import Engine
from moorage.framework.views.explanation import Explanation
from moorage.framework.views.findings import some
from moorage.framework.views.tables import Row

MAX_USERS = 10
_REMEDIES = {
    NEVER_FITS: "Make the job smaller, or raise the limit in the QueuePolicy. It holds up no other job.",
    SPENT: "Wait for the next period, or raise the budget in the QueuePolicy.",
    UNKNOWN: "Correct what the reason names.",
    GAVE_WAY.why.reason: "Add nodes that its pods can use, or make it smaller. It will get another turn.",
}


def held_selected_jobs(engine: Engine, cluster: Cluster, now: float) -> Iterator[Row]:
    for each in list(Line(cluster, engine.config, now).decisions.values()):
        if each.held:
            yield {"pod": each.job.title, "obstacle": "job held", "reason": str(each.held)}


def explain_selected_job(
    key: str, pod: Pod | None, engine: Engine, cluster: Cluster
) -> Explanation | Pod | None:
    """`key` names the pod, or else perhaps a job. A job that no limit holds is explained by a pod."""
    if not selecting_policies(cluster) or (pod and not pod.pending):
        return pod
    line = Line(cluster, engine.config, time.time())
    found = next((each for each in line.decisions.values() if _is_about(each, key, pod)), None)
    if found is None:
        return pod
    job, held = found.job, found.held
    if held is None or (pod and (pod.uid in found.affinities or pod not in job.waiting)):
        return pod or min(job.pods, key=lambda each: (not each.pending, each.name), default=None)
    return Explanation(
        subject=key,
        verdict="held",
        summary=f"Moorage holds {job.title}: {held}.",
        policies=[AdmittedPods.name],
        remedies=[_REMEDIES.get(held.why.reason, REMEDY) if not job.invalid else _REMEDIES[UNKNOWN]],
        notes=list(_who_is_ahead(line, held.account, held.place)) if held.account else [],
    )


def _is_about(decision: JobDecision, key: str, pod: Pod | None) -> bool:
    job = decision.job
    return pod.uid in job.owners if pod else object_key(job.namespace, job.owner.name) == key


def _who_is_ahead(line: Line, account: Account, place: int) -> Iterator[str]:
    limit, users = account[0], []
    for key, share in line.accounts.users[account].items():
        amounts = (
            f"{show_amount(name, share[name])} of {name}" for name in limit.spec.resources if share.get(name)
        )
        users.append(" with ".join(filter(None, [line.decisions[key].job.title, " and ".join(amounts)])))
    if users:
        title = f"limits[{limit.index}] of QueuePolicy {limit.policy.name}"
        yield f"{title} is in use by {some(users, MAX_USERS)}."
    if ahead := line.accounts.lines[account][: max(0, place - 1)]:
        yield f"Ahead of it in line: {some([each.title for each in ahead], MAX_USERS)}."
