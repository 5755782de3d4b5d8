"""Makes up what a dump's objects depend on and the dump lacks."""

from collections.abc import Iterator, Sequence

from moorage_cli.sandbox.client import Object
from moorage_cli.simulate.objects import Name, name_of, of_kind


def fill_gaps(dump: Sequence[Object], change: Sequence[Object]) -> list[Object]:
    """Return the missing objects. The dump's pods are changed to take their priority from a class."""
    made: dict[Name, Object] = {}
    present = {name_of(item) for item in dump}
    namespaces = {name_of(item).namespace for item in (*dump, *change)} - {""}
    for item in (
        *(_object("v1", "Namespace", name) for name in sorted(namespaces)),
        *(each for pod in of_kind(dump, "Pod") for each in _classes_of(pod.get("spec", {}))),
    ):
        if name_of(item) not in present:
            made.setdefault(name_of(item), item)
    return list(made.values())


def _classes_of(spec: Object) -> Iterator[Object]:
    # Admission fills these in from the classes, and refuses a pod that has other values.
    priority, policy = spec.pop("priority", 0), spec.pop("preemptionPolicy", "PreemptLowerPriority")
    if priority and not spec.get("priorityClassName"):
        spec["priorityClassName"] = f"priority-{priority}"
    if name := spec.get("priorityClassName"):
        yield _object("scheduling.k8s.io/v1", "PriorityClass", name, value=priority, preemptionPolicy=policy)
    overhead = spec.pop("overhead", None)
    if name := spec.get("runtimeClassName"):
        fields = {"overhead": {"podFixed": overhead}} if overhead else {}
        yield _object("node.k8s.io/v1", "RuntimeClass", name, handler="made-up", **fields)


def _object(api_version: str, kind: str, name: str, **fields: object) -> Object:
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}
