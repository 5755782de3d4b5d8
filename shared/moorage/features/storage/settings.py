"""Settings of local storage."""

from typing import Annotated, Literal

import msgspec

from moorage.cluster.duration import Duration
from moorage.features.storage.anti_affinity import StorageAntiAffinity, Weights
from moorage.features.storage.placement import Strategy
from moorage.features.storage.policy import LocalStorage
from moorage.framework.config import Clocks, FeatureSettings
from moorage.framework.quota import AnyPolicy
from moorage.service.settings import Bound, Section, Weight

Score = Annotated[int, msgspec.Meta(ge=0, le=10)]


class NodeAntiAffinity(Section, frozen=True):
    """The keys are open-local's volume types."""

    lvm: Score = msgspec.field(default=0, name="LVM")
    device: Score = msgspec.field(default=0, name="Device")
    mount_point: Score = msgspec.field(default=0, name="MountPoint")

    def weights(self) -> Weights:
        every: Weights = (("LVM", self.lvm), ("Device", self.device), ("MountPoint", self.mount_point))
        return tuple(each for each in every if each[1])


class LocalStorageSettings(FeatureSettings, frozen=True):
    mode: Literal["Enforce", "Audit"] = "Enforce"
    weight: Weight = 1
    strategy: Strategy = "binpack"
    node_anti_affinity: NodeAntiAffinity = NodeAntiAffinity()
    capacity_lag: Duration = Duration(120)
    free_stuck_after: Duration = Duration(10)
    provision_timeout: Duration = Duration(300)

    bounds = (
        Bound("capacity_lag", "gt", 0, "capacityLag must be above zero"),
        Bound("free_stuck_after", "gt", 0, "freeStuckAfter must be above zero"),
        Bound(
            "free_stuck_after", "le", "provision_timeout", "freeStuckAfter must be at most provisionTimeout"
        ),
    )

    def policy(self) -> LocalStorage:
        return LocalStorage(
            weight=self.weight,
            audit=self.mode == "Audit",
            strategy=self.strategy,
            capacity_lag=self.capacity_lag,
        )

    def policies(self, clocks: Clocks | None) -> list[AnyPolicy]:
        policy, weights = self.policy(), self.node_anti_affinity.weights()
        away = StorageAntiAffinity(
            weight=self.weight, audit=policy.audit, weights=weights, capacity_lag=self.capacity_lag
        )
        return [policy, away] if weights else [policy]
