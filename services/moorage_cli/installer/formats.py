"""Tells which configuration format each version of kube-scheduler reads."""

import re
from dataclasses import dataclass
from typing import Any

from moorage.cluster.duration import Duration
from moorage.errors import UserError

OLDEST_MINOR = 16
_GROUP = "kubescheduler.config.k8s.io"
_CONFIGURATION = "KubeSchedulerConfiguration"


@dataclass(frozen=True)
class ConfigFormat:
    api_version: str
    kind: str
    minors: range
    """The releases 1.N that accept it."""
    best_from: int | None = None
    has_policy_keys: bool = False

    def spell(self, entry: dict[str, Any]) -> dict[str, Any]:
        """An extender's entry as this format wants it. The scheduler exits on the other spelling."""
        if not self.has_policy_keys:
            return entry
        renamed = {"enableHttps" if key == "enableHTTPS" else key: value for key, value in entry.items()}
        return renamed | {"httpTimeout": int(Duration.parse(entry["httpTimeout"]) * 1e9)}


POLICY = ConfigFormat("v1", "Policy", range(OLDEST_MINOR, 23), OLDEST_MINOR, has_policy_keys=True)
FORMATS = (
    POLICY,
    ConfigFormat(f"{_GROUP}/v1alpha2", _CONFIGURATION, range(18, 19), has_policy_keys=True),
    ConfigFormat(f"{_GROUP}/v1beta1", _CONFIGURATION, range(19, 23), 19),
    ConfigFormat(f"{_GROUP}/v1beta2", _CONFIGURATION, range(22, 28), 22),
    ConfigFormat(f"{_GROUP}/v1beta3", _CONFIGURATION, range(23, 29), 23),
    ConfigFormat(f"{_GROUP}/v1", _CONFIGURATION, range(25, 1000), 25),
)


def minor_of(version: str) -> int | None:
    """34 for `v1.34.3-eks-1`. None for what is no version that Moorage can configure."""
    found = re.match(r"v?1\.(\d{1,3})(?:$|[-.+_])", version)
    return int(found[1]) if found and int(found[1]) >= OLDEST_MINOR else None


def best_format(minor: int) -> ConfigFormat:
    return [each for each in FORMATS if each.best_from is not None and each.best_from <= minor][-1]


def format_of(name: object, api_version: str, kind: str, minor: int) -> ConfigFormat:
    """The format of an existing file. Raises UserError unless it takes extenders under this version."""
    for each in FORMATS:
        # A Policy may also name the configuration's group.
        if each.kind == kind and (each is POLICY or each.api_version == api_version) and minor in each.minors:
            return each
    best = best_format(minor)
    raise UserError(
        f"{name}: kube-scheduler 1.{minor} takes no extenders from a {kind} of {api_version}; "
        f"move to a {best.kind} of {best.api_version} first"
    )
