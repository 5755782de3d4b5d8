"""Plays a scenario: the API server, the dump, the change, Moorage, and only then whatever acts on pods."""

import asyncio
import json
import secrets
import sys
import time
from collections.abc import Iterable
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

import msgspec

from moorage.cluster.kind import Kind
from moorage.cluster.record import object_key
from moorage.cluster.state import Cluster
from moorage.features.registry import FEATURES, RESOURCES
from moorage.features.spread.lookup import PLAN_KINDS
from moorage.features.topology.keys import MANAGED, POOL
from moorage.printable import printable
from moorage.service.logs import configure_logging
from moorage_cli.binaries import KUBERNETES_VERSION
from moorage_cli.doctor.policies import invalid_objects
from moorage_cli.errors import FAILED
from moorage_cli.sandbox.api_server import ApiServer, run_api_server
from moorage_cli.sandbox.client import Client, connect
from moorage_cli.sandbox.control_loops import run_controller_manager, run_scheduler, run_stock_scheduler
from moorage_cli.sandbox.kubelets import run_kubelets
from moorage_cli.sandbox.metrics_server import run_metrics_server
from moorage_cli.sandbox.provisioner import run_provisioner
from moorage_cli.sandbox.run import install_crds
from moorage_cli.sandbox.webhook import run_webhook
from moorage_cli.scheduler_config import SchedulerSettings
from moorage_cli.signals import run_until_signal
from moorage_cli.simulate.applying import apply_change
from moorage_cli.simulate.loading import Loader, stand_in_crds
from moorage_cli.simulate.metrics import DumpedMetrics, missing_samples
from moorage_cli.simulate.mirror import Mirror, run_mirror
from moorage_cli.simulate.outcome import (
    InvalidPolicy,
    SimulationResult,
    WorkloadResult,
    add_gate_reasons,
    add_groups,
    compare,
    policy_notes,
    sum_up,
)
from moorage_cli.simulate.progress import Progress
from moorage_cli.simulate.report import report_lines
from moorage_cli.simulate.rollouts import affected_workloads, estimated_strandings, roll_out, strandings
from moorage_cli.simulate.scenario import Scenario
from moorage_cli.simulate.settling import (
    QUIET_SECONDS,
    quiet_needed,
    shorten_overflow,
    unfinished,
    waiting_pods,
)
from moorage_cli.simulate.volumes import provide_volumes
from moorage_cli.stack.plan import StackSettings
from moorage_cli.stack.run import Stack, run_stack
from moorage_cli.viewing.sources import open_replica
from moorage_cli.waiting import wait_until
from moorage_cli.workspace import workspace

_READY_SECONDS = 300
_POLL_SECONDS = 0.25


def run_simulation(scenario: Scenario, timeout: float, *, as_json: bool) -> int:
    """Print the outcome, and return the exit code."""
    configure_logging("simulate", "warning", "console")  # To stderr, which keeps the report clean.
    outcomes: list[SimulationResult] = []

    async def play(directory: Path) -> None:
        outcomes.append(await _play(scenario, directory, timeout))

    with workspace("simulate") as directory:
        if signal_number := run_until_signal(play(directory)):
            return 128 + signal_number
    if as_json:
        print(json.dumps(msgspec.to_builtins(outcomes[0]), indent=2))
    else:
        print(*map(printable, report_lines(outcomes[0])), sep="\n")
    return 0 if outcomes[0].ok else FAILED


async def _play(scenario: Scenario, directory: Path, timeout: float) -> SimulationResult:
    progress, total = Progress(sys.stderr), len(scenario.dump)
    async with AsyncExitStack() as cleanup:
        start = cleanup.enter_async_context
        progress.step(f"Starting Kubernetes {KUBERNETES_VERSION} on this machine")
        server = await start(run_api_server(directory))
        client = await start(connect(server))
        await install_crds(client, stand_in_crds())

        progress.step(f"Loading {total} objects")
        loader = Loader(client)
        await loader.load(scenario.dump, lambda done: progress.detail(f"{done} of {total}"))
        progress.step("Applying the change")
        await apply_change(server, client, loader, scenario.change)
        overflows = await shorten_overflow(
            client, await _as_moorage_sees_it(client, PLAN_KINDS), scenario.config
        )

        # Its first listing then has every policy, so no pod can outrun one.
        progress.step("Starting Moorage")
        mirror = await start(run_mirror(client))
        if scenario.samples:
            metrics = DumpedMetrics(scenario.samples, loader.created, mirror)
            await start(run_metrics_server(server, client, metrics.samples))
        stack = await _start_moorage(cleanup, server, client, mirror, scenario)
        gateway_url = stack.gateway_url

        progress.step("Placing pods")
        await start(run_kubelets(server))
        await start(run_provisioner(server, gateway_url))
        await start(run_controller_manager(server))
        for name, calls_moorage in scenario.wiring.schedulers.items():
            # A failed call or an unlucky sample must not pass for a decision.
            settings = SchedulerSettings(name=name, ignorable=False, sampling=False)
            await start(
                run_scheduler(server, gateway_url, settings)
                if calls_moorage
                else run_stock_scheduler(server, name)
            )
        unsettled = await _settle(client, mirror, scenario, timeout, progress, overflows=overflows)

        after = mirror.all("Pod", "ReplicaSet")
        workloads = compare(loader.created.values(), after, mirror.failures(), scenario.schedulers)
        cluster = await _state_of(stack, scenario)
        add_gate_reasons(workloads.values(), cluster, scenario.config)
        invalid = [
            InvalidPolicy(each.title, each.error)
            for each in FEATURES.catalog.all(cluster).values()
            if each.error
        ]
        notes = [
            *(
                f"{title} is invalid: {error}"
                for title, error in invalid_objects(cluster)
                if InvalidPolicy(title, error) not in invalid
            ),
            *policy_notes(cluster, scenario.config, scenario.wiring),
            *missing_samples(scenario, cluster),
            *scenario.notes,
        ]

        stranded = estimated_strandings(scenario, cluster)
        if not unsettled and (affected := affected_workloads(scenario.change, cluster, scenario.config)):
            progress.step("Trying the next rollout")
            await roll_out(client, mirror, affected)
            unsettled = await _settle(client, mirror, scenario, timeout, progress, overflows=overflows)
            stranded |= strandings(affected, await _state_of(stack, scenario), scenario.config)
        for workload, stranding in stranded.items():
            workloads.setdefault(workload, WorkloadResult(*workload)).stranded = stranding
        add_groups(workloads, cluster, scenario.config.exempt_namespaces)
        return sum_up([each for _, each in sorted(workloads.items())], unsettled, notes, invalid)


async def _start_moorage(
    cleanup: AsyncExitStack, server: ApiServer, client: Client, mirror: Mirror, scenario: Scenario
) -> Stack:
    """Return once the controller has set deletion costs and overcommit ratios."""
    if any({MANAGED, POOL} & node["metadata"].get("labels", {}).keys() for node in mirror.all("Node")):
        await cleanup.enter_async_context(run_webhook(server, client))
    config = server.directory / "moorage.json"
    config.write_text(json.dumps(scenario.settings))
    settings = StackSettings(
        kubeconfig=server.kubeconfig,
        config=config,
        console_token=secrets.token_hex(),  # Or the console would show the dump to every user of the machine.
        register_webhook=scenario.uses_gates,
        log_directory=server.directory,
    )
    stack = await cleanup.enter_async_context(run_stack(settings))
    await stack.wait_ready(_READY_SECONDS)
    mirror.touch()

    async def is_quiet() -> bool:
        return mirror.quiet_seconds() >= QUIET_SECONDS

    await wait_until(is_quiet, "Moorage's controller to finish its first pass", timeout=_READY_SECONDS)
    return stack


async def _settle(
    client: Client, mirror: Mirror, scenario: Scenario, timeout: float, progress: Progress, *, overflows: bool
) -> str:
    """Return what was still happening at the timeout, if anything."""
    deadline = time.monotonic() + timeout
    mirror.touch()
    while True:
        await provide_volumes(client, mirror)
        quiet, left = mirror.quiet_seconds(), unfinished(mirror, scenario.schedulers)
        if not left and quiet >= quiet_needed(mirror, scenario.config, overflows=overflows):
            return ""
        if time.monotonic() > deadline:
            return left or "pods were still changing"
        progress.detail(f"{len(waiting_pods(mirror.all('Pod')))} waiting")
        await asyncio.sleep(_POLL_SECONDS)


async def _state_of(stack: Stack, scenario: Scenario) -> Cluster:
    async with open_replica(stack.redis_url, scenario.config) as replica:
        return replica.cluster


async def _as_moorage_sees_it(client: Client, kinds: Iterable[Kind[Any]]) -> Cluster:
    cluster = Cluster()
    for kind in kinds:
        resource = RESOURCES[kind]
        for item in await client.list(resource.kind):
            key = object_key(item["metadata"].get("namespace", ""), item["metadata"]["name"])
            cluster.put(kind, key, resource.reduce(msgspec.json.encode(item)))
    return cluster
