"""Gives an engine the clocks by which it bounds the time of rules. Policies may not read one themselves."""

import math
import time

from moorage.config import Config
from moorage.features.rules.budget import TimeBudget
from moorage.framework.engine import Engine


def service_engine(config: Config) -> Engine:
    return Engine(config, config.policies(TimeBudget(time.thread_time, time.monotonic)))


def command_engine(config: Config) -> Engine:
    """A command delays no other call, so it checks every node. Only each evaluation is bounded."""
    return Engine(config, config.policies(TimeBudget(time.thread_time, time.monotonic, burst=math.inf)))
