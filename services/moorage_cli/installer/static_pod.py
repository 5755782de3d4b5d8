"""Changes a control-plane node's files, so that its scheduler calls Moorage or stops doing so."""

from dataclasses import replace
from pathlib import Path, PurePosixPath

from moorage_cli.errors import CommandError
from moorage_cli.installer.files import Change, apply, locked, remove_empty_directories
from moorage_cli.installer.health import read_health, wait_until_healthy
from moorage_cli.installer.node import Contents, ControlPlaneNode
from moorage_cli.installer.relay import RelayPod, health_url, relay_paths
from moorage_cli.installer.restarts import Step, take_steps
from moorage_cli.installer.run import Run, say
from moorage_cli.installer.unwiring import uninstall_plan
from moorage_cli.installer.watchdog_pod import STATE_FILE, watchdog_paths
from moorage_cli.installer.wiring import Wiring, install_plan


async def install(
    directory: Path, host_directory: PurePosixPath | None, wiring: Wiring, run: Run, *, pin_address: bool
) -> None:
    async with locked(directory, run.timeout if run.wait else 0):
        node = _open(directory, host_directory)
        install_plan(node, wiring)  # Bad input need not wait for the gateway.
        if run.wait and not run.dry_run:
            say(f"Waiting for the gateway at {wiring.gateway.url} ...")
            gateway = await wiring.gateway.wait_until_ready(run.timeout, pin_address=pin_address)
            wiring = replace(wiring, gateway=gateway)
            url = node.manifest().health_url
            if (await read_health(url)).problem and (problem := await wait_until_healthy(url, run.timeout)):
                raise CommandError(
                    f"nothing was changed: the scheduler is unhealthy as it is ({problem}); "
                    "--no-wait skips this check"
                )
        elif pin_address:
            wiring = replace(wiring, gateway=await wiring.gateway.pinned(run.timeout if run.wait else 0))
        contents, warnings = install_plan(node, wiring)
        if wiring.relay and not run.wait:
            warnings.append(
                f"no pod is placed unless the node can run the relay's image {wiring.relay.image}"
            )
        for warning in warnings:
            say(f"Warning: {warning}.")
        if await carry_out(node, contents, run, wiring.relay):
            way = f", through the relay at {wiring.relay.url}" if wiring.relay else ""
            say(f"The scheduler's configuration calls Moorage at {wiring.gateway.url}{way}.")


async def uninstall(directory: Path, host_directory: PurePosixPath | None, run: Run) -> None:
    async with locked(directory, run.timeout if run.wait else 0):
        node = _open(directory, host_directory)
        if await carry_out(node, uninstall_plan(node), run, is_removal=True):
            say("The scheduler's configuration no longer calls Moorage.")


def _open(directory: Path, host_directory: PurePosixPath | None) -> ControlPlaneNode:
    node = ControlPlaneNode(directory, host_directory)
    if not host_directory and node.directory != Path(node.host_directory):
        say(f"Taking {node.directory} for the node's {node.host_directory}. --host-dir says otherwise.")
    return node


async def carry_out(
    node: ControlPlaneNode,
    contents: Contents,
    run: Run,
    relay: RelayPod | None = None,
    *,
    is_removal: bool = False,
) -> bool:
    """Return whether anything was changed. `relay` is one that must work before the scheduler is touched."""
    manifests = node.local(node.manifest_path).parent
    wanted = (Change(node.local(path), node.read(path), content) for path, content in contents.items())
    # A file is there before a manifest names it, and stays until its pod runs without it.
    changes = sorted(
        (each for each in wanted if each.before != each.after), key=lambda each: each.path.parent == manifests
    )
    writes, removals = ([each for each in changes if (each.after is None) == kind] for kind in (False, True))
    if not changes:
        say("Nothing to change.")
        return False
    if run.dry_run:
        unshown = [node.local(each) for each in (node.receipt_path, node.backup_path(""), node.watchdog_home)]
        print(
            "".join(each.diff() for each in changes if not any(map(each.path.is_relative_to, unshown))),
            end="",
        )
        return False
    relayed = [each for each in writes if each.path in map(node.local, relay_paths(node))]
    watching = [each for each in writes if each.path in map(node.local, watchdog_paths(node))]
    # Without its state the watchdog does nothing, so it cannot undo a removal that stops halfway.
    disarming = [each for each in removals if each.path == node.local(node.watchdog_home / STATE_FILE)]
    removals = [each for each in removals if each not in disarming]
    # The scheduler is pointed at a relay only once that works.
    steps = [
        Step("watchdog", disarming),
        *([_relay_step(node, relay, relayed, run.timeout)] if relay else []),
        _scheduler_step(node, [each for each in writes if each not in relayed + watching]),
        Step("watchdog", watching),
    ]
    try:
        if run.wait:
            await take_steps(steps, run.timeout, is_removal=is_removal)
        else:
            apply(each for step in steps for each in step.writes)
        apply(reversed(removals))
    finally:
        remove_empty_directories(node.local(node.home))
    return True


def _relay_step(node: ControlPlaneNode, relay: RelayPod, writes: list[Change], timeout: float) -> Step:
    """A relay that stays as it is gets checked too, since the scheduler may be about to depend on it."""

    async def reaches_the_gateway() -> str:
        return await relay.as_gateway(node).problem_after(timeout)

    path = node.local(node.relay_manifest_path)
    change = next((each for each in writes if each.path == path), None)
    old_url = health_url(path, change.before) if change and change.before else None
    hint = f"; see that the node can run --image {relay.image}, and that --relay-port {relay.port} is free"
    return Step("relay", writes, old_url, f"{relay.url}/healthz", reaches_the_gateway, hint)


def _scheduler_step(node: ControlPlaneNode, writes: list[Change]) -> Step:
    url = node.manifest().health_url
    restarts = any(
        node.manifest(each.before).document.data != node.manifest(each.after).document.data
        for each in writes
        if each.path == node.local(node.manifest_path)
    )
    return Step("scheduler", writes, url, url if restarts else None)
