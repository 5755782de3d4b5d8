"""Tries the next rollout of each workload whose policy the change touches.

A policy applies only when a pod is placed, so one that no node can meet does no harm until then.
"""

from collections.abc import Callable, Collection, Mapping, Sequence

from moorage.cluster.kinds import PODS
from moorage.cluster.record import object_key
from moorage.cluster.state import Cluster
from moorage.features.registry import FEATURES, RESOURCES
from moorage.framework.catalog import PolicyInfo
from moorage.framework.clocks import command_engine
from moorage.framework.config import Config
from moorage.framework.impact import WorkloadName, impacts_of
from moorage.framework.room import SCHEDULER
from moorage_cli.sandbox.client import Client, Object
from moorage_cli.simulate.mirror import Mirror
from moorage_cli.simulate.objects import Name, name_of
from moorage_cli.simulate.outcome import Stranding
from moorage_cli.simulate.scenario import Scenario

_SEEN_BY_ANY_POLICY = ("Node", "Namespace", "NodeGroup")
_POLICY_KINDS = [RESOURCES[kind].kind for kind in FEATURES.catalog.kinds]
_RESTART = {"template": {"metadata": {"annotations": {"moorage.dev/simulated-rollout": "true"}}}}
_ROLLING = {"updateStrategy": {"type": "RollingUpdate", "rollingUpdate": None}}
_PATCHES = {
    "Deployment": _RESTART | {"paused": False},
    "StatefulSet": _RESTART | _ROLLING,
    "DaemonSet": _RESTART | _ROLLING,
}
_REPLACED_POD_BY_POD = ("ReplicaSet", "Rollout")
_NEVER_ROLLED_OUT = ("Job", "Pod")


def _touched_by(change: Sequence[Object]) -> Callable[[PolicyInfo], bool]:
    names = (name_of(item) for item in change if item["kind"] in _POLICY_KINDS)
    changed = {f"{each.kind}/{object_key(each.namespace, each.name)}" for each in names}
    touches_all = any(item["kind"] in _SEEN_BY_ANY_POLICY for item in change)
    return lambda each: each.mode == "Enforce" and each.rejects and (touches_all or each.address in changed)


def estimated_strandings(scenario: Scenario, cluster: Cluster) -> dict[Name, Stranding]:
    """For the workloads of operators, which the sandbox does not run. They are judged as an audit would."""
    wired = {name for name, calls in scenario.wiring.schedulers.items() if calls}
    asked_about = {
        WorkloadName.of(pod, cluster) for pod in cluster.all(PODS).values() if pod.scheduler in wired
    }
    return {
        Name(*each.workload): Stranding(
            each.strand, f"By an estimate, {each.policy.title} leaves no node: {each.reason}."
        )
        for each in impacts_of(FEATURES.catalog, cluster, scenario.config, _touched_by(scenario.change))
        if each
        and each.strand
        and each.workload.kind not in (*_PATCHES, *_REPLACED_POD_BY_POD, *_NEVER_ROLLED_OUT)
        if (
            scenario.wiring.has_webhook
            if each.policy.enforce_at == "Admission"
            else each.workload in asked_about
        )
    }


def affected_workloads(change: Sequence[Object], cluster: Cluster, config: Config) -> dict[Name, list[str]]:
    """Each workload that can be rolled out and has no waiting pod, with the keys of its pods."""
    is_touched, found = _touched_by(change), dict[Name, list[str]]()
    for policies, pods in FEATURES.catalog.selections(cluster, config):
        if any(map(is_touched, policies)):
            found.setdefault(Name(*WorkloadName.of(pods[0], cluster)), []).extend(pod.key for pod in pods)
    return {
        name: keys
        for name, keys in found.items()
        if name.kind in (*_PATCHES, *_REPLACED_POD_BY_POD)
        and all(cluster.all(PODS)[key].node for key in keys)
    }


async def roll_out(client: Client, mirror: Mirror, workloads: Mapping[Name, Sequence[str]]) -> None:
    for name, pods in workloads.items():
        if name in mirror.objects.get(name.kind, ()) and name.kind in _PATCHES:
            await client.patch(name.kind, name.name, {"spec": _PATCHES[name.kind]}, name.namespace)
        for key in pods if name.kind in _REPLACED_POD_BY_POD else ():
            await client.delete("Pod", key.partition("/")[2], name.namespace)


def strandings(workloads: Collection[Name], cluster: Cluster, config: Config) -> dict[Name, Stranding]:
    """The workloads whose new pods wait for Moorage. A rollout that simply lacks room is not counted."""
    engine, found, explained = command_engine(config), dict[Name, Stranding](), set[Name]()
    for pod in (pod for pod in cluster.all(PODS).values() if pod.pending):
        name = Name(*WorkloadName.of(pod, cluster))
        if name in found:
            found[name].pods += 1
        elif name in workloads and name not in explained:
            explained.add(name)
            why = FEATURES.explain(pod.key, engine, cluster, cluster.now)
            assert why is not None
            own = [each.reason for each in why.reasons if each.policy != SCHEDULER]
            if own or why.verdict in ("blocked", "held", "gated"):
                found[name] = Stranding(
                    1, f"{why.summary[:-1]}: {'; '.join(own[:3])}." if own else why.summary
                )
    return found
