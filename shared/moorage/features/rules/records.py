"""Placement rules written in CEL."""

from typing import Literal

from moorage.cluster.kind import Kind
from moorage.cluster.policy_object import PodPolicy
from moorage.cluster.record import Record
from moorage.cluster.selector import Selector


class Limit(Record, frozen=True):
    topology_key: str
    max: int
    amount: str = ""


class PlacementRule(PodPolicy, frozen=True):
    pod_selector: Selector | None = None
    require: str = ""
    reason: str = ""
    score: str = ""
    mode: Literal["Enforce", "Audit"] = "Enforce"
    limit: Limit | None = None


PLACEMENT_RULES = Kind("placementrules", PlacementRule)
