"""Gives an engine the real clocks, which the pipeline and the policies may not import."""

import time

from moorage.framework.config import Clocks, Config
from moorage.framework.engine import Engine


def service_engine(config: Config) -> Engine:
    return Engine(config, config.policies(Clocks(time.thread_time, time.monotonic, delays_other_calls=True)))


def command_engine(config: Config) -> Engine:
    return Engine(config, config.policies(Clocks(time.thread_time, time.monotonic, delays_other_calls=False)))
