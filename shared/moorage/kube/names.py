"""Puts objects' names into API paths and field selectors, where they must stay names."""

import re
from urllib.parse import quote

_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_SUBDOMAIN = re.compile(rf"{_LABEL}(\.{_LABEL})*")
_MAX_SUBDOMAIN_LENGTH = 253


def is_node_name(name: str) -> bool:
    """Whether the API server would accept a Node of this name."""
    return len(name) <= _MAX_SUBDOMAIN_LENGTH and _SUBDOMAIN.fullmatch(name) is not None


def is_path_segment(name: str) -> bool:
    """Whether an object of any kind could have this name.

    Quoting does not make the others safe: the API server decodes `%2F` before it routes a request, and
    HTTP clients resolve `..`.
    """
    return name not in ("", ".", "..") and not set(name) & set("/%")


def api_path(*segments: str) -> str:
    """Quote and join the segments. `Api` refuses the path if one fails `is_path_segment`."""
    return "".join(f"/{quote(each, safe='')}" for each in segments)


def field_equals(field: str, value: str) -> str:
    """One term of a field selector. The value is escaped, so it cannot add a term of its own."""
    escaped = re.sub(r"[\\,=]", r"\\\g<0>", value)
    return f"{field}={escaped}"
