"""The syntax of labels. The API server does not check it in a custom resource's selector."""

import re
from collections.abc import Iterable

from moorage.cluster.selector import Requirement, Selector

_NAME = r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?"
_DNS_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_KEY = re.compile(rf"((?=[^/]{{1,253}}/){_DNS_LABEL}(\.{_DNS_LABEL})*/)?{_NAME}", re.ASCII)
_VALUE = re.compile(rf"({_NAME})?", re.ASCII)


def invalid_label(key: str, values: Iterable[str]) -> str | None:
    """The key or the first value that no label could have."""
    if not _KEY.fullmatch(key):
        return key
    return next((value for value in values if not _VALUE.fullmatch(value)), None)


def check_selector(selector: Selector, title: str) -> None:
    """Raises ValueError."""
    for each in selector:
        if (text := invalid_label(each.key, each.values)) is not None:
            raise ValueError(f"{title} has the invalid label key or value {text[:80]!r}")


def in_valid_syntax(selector: Selector) -> Selector | None:
    """A selector that the API server accepts and that matches the same objects. None if it matches none."""
    valid = []
    for each in selector:
        values = tuple(value for value in each.values if _VALUE.fullmatch(value))
        if _KEY.fullmatch(each.key) and (values or not each.values):
            valid.append(Requirement(each.key, each.operator, values))
        elif each.operator in ("In", "Exists"):
            return None
    return tuple(valid)
