"""Status conditions. The writer adds their transition times."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from moorage.cluster.policy_object import PolicyObject


class Condition(NamedTuple):
    status: str
    reason: str
    message: str


def conditions(policy: PolicyObject, by_type: Mapping[str, Condition]) -> list[dict[str, Any]]:
    return [
        {"type": name, **each._asdict(), "observedGeneration": policy.generation}
        for name, each in by_type.items()
    ]


def ready(error: str, *, audit: bool, note: str = "") -> Condition:
    if error:
        return Condition("False", "Invalid", error)
    reason, message = (
        ("Auditing", "valid, and changes nothing") if audit else ("Enforcing", "valid and enforced")
    )
    return Condition("True", reason, f"The policy is {message}{f'; {note}' if note else ''}")


def no_webhook(problem: str) -> Condition:
    return Condition("False", "NoWebhook", f"New pods are not being gated: {problem}")
