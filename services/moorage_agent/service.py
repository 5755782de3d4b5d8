"""The agent."""

import asyncio
import random
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NoReturn

import structlog
from prometheus_client import Counter, Gauge

from moorage.kube.api import Api, ApiError
from moorage.kube.connect import find_kubeconfig
from moorage.service.server import Address, run_service
from moorage_agent.checkpoints import follow_checkpoints
from moorage_agent.kubelet_config import read_kubelet_config
from moorage_agent.mounts import ConfigMounts, StaleMountError
from moorage_agent.pod_resources import read_pod_resources
from moorage_agent.pods import Pods
from moorage_agent.publisher import ReportPublisher
from moorage_agent.reading import NodeReader, Reading, validate
from moorage_agent.report import annotations_of, zones_of
from moorage_agent.settings import AgentSettings, Configz, ReadingError

log = structlog.get_logger()

LEAST_GAP_SECONDS = 0.25
"""Between readings, so that a burst of checkpoints floods neither the kubelet nor the API server."""
FIRST_RETRY_SECONDS = 0.5

READINGS = Counter("moorage_agent_readings", "Attempts to read and report the node.", ["result"])
REPORTED_AT = Gauge(
    "moorage_agent_last_report_timestamp_seconds", "When the report was last known to be right."
)


class Agent:
    def __init__(self, api: Api, settings: AgentSettings) -> None:
        self.problem = "starting"
        self._settings = settings
        self._pods = Pods(api, settings.node, settings.heartbeat_seconds)
        self._reader = NodeReader(settings.sysfs, settings.checkpoint_directories)
        self._publisher = ReportPublisher(api, settings.node, settings.heartbeat_seconds)
        config = settings.kubelet_config
        self._mounts = ConfigMounts(() if isinstance(config, Configz) else config)
        self.checkpointed = asyncio.Event()

    async def run(self) -> NoReturn:
        retry = FIRST_RETRY_SECONDS
        while True:
            if self.checkpointed.is_set():
                self.checkpointed.clear()
                self._pods.forget()
            await self._report()
            pause = min(retry, self._settings.poll_seconds) if self.problem else self._settings.poll_seconds
            retry = 2 * pause if self.problem else FIRST_RETRY_SECONDS
            with suppress(TimeoutError):
                # Jitter keeps the agents of a cluster from falling into step.
                await asyncio.wait_for(self.checkpointed.wait(), pause * random.uniform(0.8, 1))
                await asyncio.sleep(LEAST_GAP_SECONDS)

    async def _report(self) -> None:
        try:
            reading = await self._read()
            zones = zones_of(reading, self._settings.zone_types)
            await self._publisher.publish(zones, reading.topology_policy, annotations_of(reading))
        except ReadingError as error:
            problem = str(error)
            try:
                await self._publisher.publish_failure(problem)
            except ApiError as refusal:  # It is tried again with the next reading.
                problem += f"; cannot publish that: {refusal}"
            self._note("unreadable", problem)
        except ApiError as error:
            self._note("unpublished", f"cannot publish the report: {error}")
            await asyncio.sleep(error.retry_after)
        else:
            self._note("reported", "")
            REPORTED_AT.set(time.time())

    async def _read(self) -> Reading:
        settings = self._settings
        allocatable, listing = await read_pod_resources(settings.endpoints)
        self._mounts.check(settings.endpoints)
        config = await read_kubelet_config(settings.kubelet_config) if settings.report_policy else None
        pods = await self._pods.of_node(listing)
        reading = self._reader.read(allocatable, listing, pods, config)
        validate(reading, settings.required_resources)
        return reading

    def _note(self, result: str, problem: str) -> None:
        READINGS.labels(result).inc()
        if problem and problem != self.problem:
            log.warning("keeping the last good report", cause=problem)
        elif self.problem and not problem:
            log.info("the report is current")
        self.problem = problem


async def serve(address: Address, kubeconfig: Path | None, settings: AgentSettings) -> None:
    async with Api(find_kubeconfig(kubeconfig)) as api:
        agent = Agent(api, settings)
        watch = partial(follow_checkpoints, settings.checkpoint_directories, agent.checkpointed.set)
        try:
            await run_service(address, problem=lambda: agent.problem, tasks=[agent.run, watch])
        except* StaleMountError as stale:
            log.info("exiting, so that a new container mounts the new file", cause=str(stale.exceptions[0]))
