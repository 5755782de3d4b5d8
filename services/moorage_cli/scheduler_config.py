"""The configuration that makes kube-scheduler call Moorage."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from moorage.errors import UserError

DEFAULT_SCHEDULER = "default-scheduler"
TIMEOUT_SECONDS = 5
RELAY_PORT = 8716


@dataclass(frozen=True)
class SchedulerSettings:
    """The choices that a KubeSchedulerConfiguration leaves to its user."""

    name: str = DEFAULT_SCHEDULER
    ignorable: bool = False
    sampling: bool = True
    # Below the 2 of node affinity, so that a pod's own preference outranks Moorage's scores.
    weight: int = 1


def kube_scheduler_config(
    url: str, kubeconfig: str | None, settings: SchedulerSettings, tls: Mapping[str, str] | None = None
) -> dict[str, Any]:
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
    config["extenders"] = [extender_entry(url, settings, tls)]
    return config


def extender_entry(
    url: str, settings: SchedulerSettings, tls: Mapping[str, str] | None = None
) -> dict[str, Any]:
    """`tls` is the entry's `tlsConfig`."""
    return {
        "urlPrefix": f"{url.rstrip('/')}/scheduler",
        "filterVerb": "predicates",
        "prioritizeVerb": "priorities",
        "preemptVerb": "preempt",
        "weight": settings.weight,
        "nodeCacheCapable": True,
        "ignorable": settings.ignorable,
        "httpTimeout": f"{TIMEOUT_SECONDS}s",
        **({"enableHTTPS": True, "tlsConfig": dict(tls)} if tls else {}),
    }


def check_tls_flags(url: str, ca_file: object, cert_file: object, key_file: object) -> None:
    """Check the flags of a scheduler that is to use TLS. Raises UserError."""
    if bool(cert_file) != bool(key_file):
        raise UserError("--tls-cert-file and --tls-key-file go together")
    if urlsplit(url).scheme != "https":
        raise UserError("--url must begin with https:// for certificates to be used")
    if not ca_file:
        raise UserError("an https:// URL needs --tls-ca-file, or the scheduler would trust any server")
