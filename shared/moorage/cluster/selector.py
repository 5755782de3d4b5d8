"""Label selectors."""

import re
from collections.abc import Mapping
from typing import Literal

from moorage.cluster.record import Record

Operator = Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]

_OPPOSITES: dict[Operator, Operator] = {
    "In": "NotIn",
    "NotIn": "In",
    "Exists": "DoesNotExist",
    "DoesNotExist": "Exists",
}
_INTEGER = re.compile(r"[+-]?\d{1,63}", re.ASCII)


class Requirement(Record, frozen=True):
    key: str
    operator: Operator
    values: tuple[str, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.key)
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
            case "Gt" | "Lt":
                own, bound = _integer(value or ""), _integer(self.values[0] if len(self.values) == 1 else "")
                if own is None or bound is None:
                    return False
                return own > bound if self.operator == "Gt" else own < bound


def _integer(text: str) -> int | None:
    """Parse an integer as Go does. Python would also take `1_000`, which is a valid label value."""
    return int(text) if _INTEGER.fullmatch(text) and -(2**63) <= int(text) < 2**63 else None


Selector = tuple[Requirement, ...]
"""Every requirement must hold, so the empty selector matches everything."""


def matches(selector: Selector, labels: Mapping[str, str]) -> bool:
    return all(requirement.matches(labels) for requirement in selector)


def is_satisfiable(selector: Selector) -> bool:
    """Whether any labels could match. Bounds on numbers are taken to leave some number."""
    for key in {requirement.key for requirement in selector}:
        about = [each for each in selector if each.key == key]
        listed = [value for each in about if each.operator == "In" for value in each.values]
        if any(each.operator == "In" for each in about):
            if not any(matches(tuple(about), {key: value}) for value in listed):
                return False
        elif {each.operator for each in about} >= {"Exists", "DoesNotExist"}:
            return False
    return True


def tells_nodes_apart(requirement: Requirement) -> bool:
    """Whether it names one node. CSI drivers have keys of their own, such as openebs.io/nodename."""
    name = requirement.key.rpartition("/")[2].lower()
    return len(requirement.values) == 1 and name.replace("-", "").endswith(
        ("node", "nodename", "nodeid", "host", "hostname")
    )


def negation(requirement: Requirement) -> Requirement:
    """The requirement that matches exactly the other label sets. `Gt` and `Lt` have none."""
    return Requirement(requirement.key, _OPPOSITES[requirement.operator], requirement.values)


def match_labels(labels: Mapping[str, str] | None) -> Selector:
    return tuple(Requirement(key, "In", (value,)) for key, value in sorted((labels or {}).items()))


def show_requirement(requirement: Requirement) -> str:
    """Such as `zone=a|b`, or `gpu Exists`."""
    operator = "=" if requirement.operator == "In" else f" {requirement.operator} "
    return f"{requirement.key}{operator}{'|'.join(requirement.values)}".strip()


def show_selector(selector: Selector) -> str:
    return ", ".join(map(show_requirement, selector))
