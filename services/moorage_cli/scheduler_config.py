"""The configuration that makes kube-scheduler call Moorage."""

from dataclasses import dataclass
from typing import Any

DEFAULT_SCHEDULER = "default-scheduler"
TIMEOUT_SECONDS = 5


@dataclass(frozen=True)
class SchedulerSettings:
    """The choices that a KubeSchedulerConfiguration leaves to its user."""

    name: str = DEFAULT_SCHEDULER
    ignorable: bool = False
    sampling: bool = True
    # Below the 2 of node affinity, so that a pod's own preference outranks Moorage's scores.
    weight: int = 1


def kube_scheduler_config(url: str, kubeconfig: str | None, settings: SchedulerSettings) -> dict[str, Any]:
    """Return a configuration that calls the gateway at `url`. It has no bind verb: Moorage never binds."""
    config: dict[str, Any] = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
    }
    if kubeconfig:
        config["clientConnection"] = {"kubeconfig": kubeconfig}
    if settings.name != DEFAULT_SCHEDULER:
        # A second scheduler that shared the default one's lease would never get to run.
        config["leaderElection"] = {"resourceName": settings.name}
    if not settings.sampling:
        config["percentageOfNodesToScore"] = 100
    config["profiles"] = [{"schedulerName": settings.name}]
    config["extenders"] = [extender_entry(url, settings)]
    return config


def extender_entry(url: str, settings: SchedulerSettings) -> dict[str, Any]:
    return {
        "urlPrefix": f"{url.rstrip('/')}/scheduler",
        "filterVerb": "predicates",
        "prioritizeVerb": "priorities",
        "preemptVerb": "preempt",
        "weight": settings.weight,
        "nodeCacheCapable": True,
        "ignorable": settings.ignorable,
        "httpTimeout": f"{TIMEOUT_SECONDS}s",
    }
