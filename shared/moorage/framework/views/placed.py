"""Explains a pod that has its node: whether its policies would still put it there."""

from moorage.cluster.pod import Pod
from moorage.cluster.policy_object import PodPolicy
from moorage.cluster.state import Cluster
from moorage.cluster.timestamp import unix_time
from moorage.framework.catalog import Catalog, PolicyInfo
from moorage.framework.config import Config
from moorage.framework.impact import breach
from moorage.framework.views.explanation import Example, Explanation, Reason

REPLACE_IT = "Delete the pod or roll its workload out, if the policy accepts some node that has room."


def explain_placed(pod: Pod, catalog: Catalog, cluster: Cluster, config: Config) -> Explanation:
    phase = f"Its phase is {pod.phase}{f' ({pod.reason})' if pod.reason else ''}."
    if not pod.active:
        summary = f"The pod {'has ended' if pod.finished else 'is being deleted'}, on {pod.node}. {phase}"
        return Explanation(subject=pod.key, verdict="ended", summary=summary, node=pod.node)
    found = Explanation(subject=pod.key, verdict="placed", summary="", node=pod.node)
    for policy in catalog.selecting(pod, cluster, config) if pod.node in cluster.nodes else ():
        if why := breach(policy, pod, catalog, cluster, config):
            example = Example(detail=why.detail, count=1, nodes=[pod.node])
            reason = Reason(policy=policy.title, reason=why.reason, count=1, examples=[example])
            if policy.mode == "Audit":
                found.audits.append(reason)
            else:
                found.reasons.append(reason)
                found.remedies += [why.remedy or REPLACE_IT] * (not found.remedies)
                found.notes += _how_it_came_there(pod, policy)
    broken = " and ".join(each.policy for each in found.reasons)
    found.summary = f"The pod is placed, on {pod.node}{f', but breaks {broken}' if broken else ''}. {phase}"
    if pod.phase == "Pending":
        found.notes.append(
            "The pod waits for its node's kubelet, as for an image or a volume. See its Events."
        )
    return found


def _how_it_came_there(pod: Pod, policy: PolicyInfo) -> list[str]:
    created = policy.record.created if isinstance(policy.record, PodPolicy) else 0
    is_older = 0 < unix_time(pod.created) < created
    return [f"The pod is older than {policy.title}, which applies only when a pod is placed."] * is_older
