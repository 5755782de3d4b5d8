"""The tools that may own Volcano's ConfigMap, and so undo any edit of it."""

import textwrap
from collections.abc import Collection, Mapping, Sequence
from enum import StrEnum
from typing import Any

# By a label or an annotation that each leaves. Argo CD and Flux may run Helm, so they come first.
_MARKS = {
    "argocd.argoproj.io/tracking-id": "Argo CD",
    "argocd.argoproj.io/instance": "Argo CD",
    "helm.toolkit.fluxcd.io/name": "Flux",
    "kustomize.toolkit.fluxcd.io/name": "Flux",
    "meta.helm.sh/release-name": "Helm",
}


class IfManaged(StrEnum):
    FAIL = "fail"
    SKIP = "skip"
    EDIT = "edit"


def manager_of(marks: Collection[str], managed_fields: Sequence[Mapping[str, Any]]) -> str:
    """Argo CD can also track by a label that everyone uses. It then shows only as a field manager."""
    if any(each.get("manager", "").startswith("argocd") for each in managed_fields):
        return "Argo CD"
    return next((name for mark, name in _MARKS.items() if mark in marks), "")


def is_written_by_a_tool(key: str, managed_fields: Sequence[Mapping[str, Any]]) -> bool:
    writers = (each for each in managed_fields if f"f:{key}" in each.get("fieldsV1", {}).get("f:data", {}))
    return any(each.get("manager", "").startswith(("argocd", "helm", "kustomize")) for each in writers)


def chart_values(configuration: bytes) -> str:
    text = configuration.decode("utf-8-sig").strip("\n")
    return f"custom:\n  scheduler_config_override: |2\n{textwrap.indent(text, '    ')}\n"
