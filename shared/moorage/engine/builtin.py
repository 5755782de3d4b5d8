"""The policies that run, in order. A node's rejection is the first one it meets."""

from dataclasses import replace

from moorage.config import Config
from moorage.model.policy import AnyPolicy
from moorage.policies.spread.policy import Spread


def builtin_policies(config: Config) -> list[AnyPolicy]:
    spread = Spread(weight=config.spread.weight, overflow_after=config.spread.overflow_after)
    return [spread, replace(spread, name="spread-audit", audit=True)]
