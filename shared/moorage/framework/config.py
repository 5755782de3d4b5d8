"""The whole settings file, and the policies that it configures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import msgspec

from moorage.cluster.duration import Duration
from moorage.framework.plugins import PluginSettings, load_plugins
from moorage.framework.quota import AnyPolicy
from moorage.service.settings import Bound, Section, Settings


@dataclass(frozen=True)
class Clocks:
    """Policies may not read a clock themselves. One that has to bound its own CPU time is given these."""

    cpu: Callable[[], float]
    wall: Callable[[], float]
    delays_other_calls: bool
    """Whether other calls wait meanwhile, as in a service. A command may take as long as it needs."""


class FeatureSettings(Section, frozen=True):
    """A feature's section of the settings file."""

    def policies(self, clocks: Clocks | None) -> Sequence[AnyPolicy]:
        """The policies that these settings are for."""
        return ()


class MetricsSettings(FeatureSettings, frozen=True):
    """How metrics.k8s.io is polled, for every feature. One feature's section extends it."""

    interval: Duration = Duration(15)
    stale_after: Duration = Duration(180)

    bounds = (
        Bound("interval", "gt", 0, "interval must be above zero"),
        Bound("interval", "lt", "stale_after", "interval must be below staleAfter"),
    )


F = TypeVar("F", bound=FeatureSettings)


class Config(Settings, frozen=True, forbid_unknown_fields=True):
    """`moorage.features.registry` extends it with a field for each feature's section."""

    plugins: dict[str, PluginSettings] = msgspec.field(default_factory=dict)

    def section(self, shape: type[F]) -> F:
        return next(each for each in msgspec.structs.astuple(self) if isinstance(each, shape))

    def policies(self, clocks: Clocks | None = None) -> list[AnyPolicy]:
        """All policies, in the order in which they filter. A node gets the reason of the first rejection."""
        sections = (each for each in msgspec.structs.astuple(self) if isinstance(each, FeatureSettings))
        built_in = [policy for section in sections for policy in section.policies(clocks)]
        return [*built_in, *load_plugins(self.plugins, {policy.name for policy in built_in})]
