"""Works out from a dump which schedulers call Moorage, and whether pods are gated."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from moorage_cli.doctor.evidence import COMPONENT_LABEL, NAME_LABEL
from moorage_cli.sandbox.client import Object
from moorage_cli.scheduler_config import DEFAULT_SCHEDULER
from moorage_cli.simulate.objects import of_kind

SCHEDULER_NAME = "moorage.dev/scheduler-name"
CHART_SCHEDULER = "moorage"


@dataclass(frozen=True)
class Wiring:
    schedulers: Mapping[str, bool]
    """Whether each kube-scheduler calls Moorage, by name."""
    has_webhook: bool

    @classmethod
    def of(cls, objects: Sequence[Object], wired: Sequence[str], stock: Sequence[str]) -> "Wiring":
        """Where Moorage is not installed yet, the default scheduler and the webhook are taken to be wired."""
        own = list(_own_pods(objects))
        parts = {each["labels"].get(COMPONENT_LABEL) for each in own}
        second = [
            each.get("annotations", {}).get(SCHEDULER_NAME, CHART_SCHEDULER)
            for each in own
            if each["labels"].get(COMPONENT_LABEL) == "scheduler"
        ]
        is_installed = "controller" in parts
        default_calls = not is_installed or "relay" in parts or ("gateway" in parts and not second)
        schedulers = {DEFAULT_SCHEDULER: default_calls} | dict.fromkeys((*second, *wired), True)
        return cls(schedulers | dict.fromkeys(stock, False), not is_installed or "webhook" in parts)

    def notes(self) -> Iterator[str]:
        if stock := [name for name, calls in self.schedulers.items() if not calls]:
            yield f"Run without the extender: {', '.join(stock)}."


def _own_pods(objects: Sequence[Object]) -> Iterator[Object]:
    """The metadata of Moorage's pods and pod templates."""
    templates = (each.get("spec", {}).get("template") for each in of_kind(objects, "Deployment"))
    for each in (*of_kind(objects, "Pod"), *templates):
        metadata = each.get("metadata") if isinstance(each, dict) else None
        if isinstance(metadata, dict) and metadata.get("labels", {}).get(NAME_LABEL) == "moorage":
            yield metadata
