"""Changes a control-plane node's files, sees the scheduler through its restart, and rolls back."""

from dataclasses import replace
from pathlib import Path, PurePosixPath

from moorage_cli.errors import CommandError
from moorage_cli.installer.files import Change, apply, locked, remove_empty_directories, undo
from moorage_cli.installer.health import read_health, wait_until_healthy
from moorage_cli.installer.node import Contents, Node
from moorage_cli.installer.run import Run, say
from moorage_cli.installer.unwiring import uninstall_plan
from moorage_cli.installer.wiring import Wiring, install_plan


async def install(
    directory: Path, host_directory: PurePosixPath | None, wiring: Wiring, run: Run, *, pin_address: bool
) -> None:
    with locked(directory):
        node = _open(directory, host_directory)
        install_plan(node, wiring)  # Bad input need not wait for the gateway.
        if pin_address:
            wiring = replace(wiring, gateway=await wiring.gateway.pinned(run.timeout if run.wait else 0))
        if run.wait and not run.dry_run:
            say(f"Waiting for the gateway at {wiring.gateway.url} ...")
            await wiring.gateway.wait_until_ready(run.timeout)
            url = node.manifest().health_url
            if (await read_health(url)).problem and (problem := await wait_until_healthy(url, run.timeout)):
                raise CommandError(
                    f"nothing was changed: the scheduler is unhealthy as it is ({problem}); "
                    "--no-wait skips this check"
                )
        contents, warnings = install_plan(node, wiring)
        for warning in warnings:
            say(f"Warning: {warning}.")
        if await _carry_out(node, contents, run, is_removal=False):
            say(f"The scheduler's configuration calls Moorage at {wiring.gateway.url}.")


async def uninstall(directory: Path, host_directory: PurePosixPath | None, run: Run) -> None:
    with locked(directory):
        node = _open(directory, host_directory)
        if await _carry_out(node, uninstall_plan(node), run, is_removal=True):
            say("The scheduler's configuration no longer calls Moorage.")


def _open(directory: Path, host_directory: PurePosixPath | None) -> Node:
    node = Node(directory, host_directory)
    if not host_directory and node.directory != Path(node.host_directory):
        say(f"Taking {node.directory} for the node's {node.host_directory}. --host-dir says otherwise.")
    return node


async def _carry_out(node: Node, contents: Contents, run: Run, *, is_removal: bool) -> bool:
    """Return whether anything was changed."""
    manifest = node.local(node.manifest_path)
    wanted = (Change(node.local(path), node.read(path), content) for path, content in contents.items())
    # A file is there before the manifest names it, and stays until the scheduler runs without it.
    changes = sorted(
        (each for each in wanted if each.before != each.after), key=lambda each: each.path == manifest
    )
    writes, removals = ([each for each in changes if (each.after is None) == kind] for kind in (False, True))
    if not changes:
        say("Nothing to change.")
        return False
    if run.dry_run:
        unshown = (node.local(node.receipt_path), node.local(node.backup_path("")))
        print(
            "".join(each.diff() for each in changes if not any(map(each.path.is_relative_to, unshown))),
            end="",
        )
        return False
    try:
        if run.wait and any(_restarts(node, each) for each in writes if each.path == manifest):
            await _restart(writes, node.manifest().health_url, run.timeout, is_removal=is_removal)
        else:
            apply(writes)
        apply(removals)
    finally:
        remove_empty_directories(node.local(node.home))
    return True


def _restarts(node: Node, change: Change) -> bool:
    return bool(node.manifest(change.before).document.data != node.manifest(change.after).document.data)


async def _restart(writes: list[Change], url: str, timeout: float, *, is_removal: bool) -> None:
    old = await read_health(url)
    apply(writes)
    try:
        say("Waiting for the kubelet to restart the scheduler ...")
        problem = await wait_until_healthy(url, timeout, replacing=old)
    except BaseException:  # A signal, most likely. Nobody would be left to watch the new scheduler.
        _roll_back(writes, "interrupted")
        say("Interrupted, and rolled back.")
        raise
    if not problem:
        return
    failure = f"the new scheduler was not healthy in {timeout:g} s ({problem})"
    if is_removal and old.problem:  # Moorage's entry may be what broke it, so it must not come back.
        raise CommandError(f"{failure}; the change stays, since the old one was unhealthy too")
    await _recover(writes, url, timeout, failure)


async def _recover(writes: list[Change], url: str, timeout: float, failure: str) -> None:
    say(f"Rolling back: {failure}.")
    _roll_back(writes, failure)
    if problem := await wait_until_healthy(url, timeout):
        raise CommandError(f"{failure}; the files are rolled back, but THE SCHEDULER IS DOWN ({problem})")
    raise CommandError(f"{failure}; rolled back, and the scheduler is healthy again")


def _roll_back(writes: list[Change], failure: str) -> None:
    if edited := undo(writes):
        raise CommandError(f"{failure}; not rolled back, since someone else has just changed {edited}")
