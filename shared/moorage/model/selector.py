"""Label selectors."""

from collections.abc import Mapping
from typing import Literal

from moorage.model.record import Record

Operator = Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]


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
                try:
                    excess = int(value or "") - int(self.values[0])
                except (ValueError, IndexError):
                    return False
                return excess > 0 if self.operator == "Gt" else excess < 0


Selector = tuple[Requirement, ...]
"""Every requirement must hold, so the empty selector matches everything."""


def matches(selector: Selector, labels: Mapping[str, str]) -> bool:
    return all(requirement.matches(labels) for requirement in selector)


def match_labels(labels: Mapping[str, str] | None) -> Selector:
    return tuple(Requirement(key, "In", (value,)) for key, value in sorted((labels or {}).items()))
