"""Settings of overcommit."""

from typing import Literal

from moorage.features.topology.overcommit.policy import Overcommit, OvercommitRatio
from moorage.framework.config import Clocks, FeatureSettings
from moorage.framework.quota import AnyPolicy


class OvercommitSettings(FeatureSettings, frozen=True):
    mode: Literal["Enforce", "Audit", "Off"] = "Enforce"
    measured: bool | Literal["Audit"] = False

    @property
    def lowers_ratios(self) -> bool:
        """Under Audit, ratios are measured and shown, but not written."""
        return self.measured is True and self.mode != "Audit"

    def policies(self, clocks: Clocks | None) -> list[AnyPolicy]:
        audit = self.mode == "Audit"
        return [] if self.mode == "Off" else [OvercommitRatio(audit=audit), Overcommit(audit=audit)]
