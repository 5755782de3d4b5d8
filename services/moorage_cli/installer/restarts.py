"""Sees a static pod through the restart that a change to its files causes, and rolls back if it fails."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from moorage_cli.errors import CommandError
from moorage_cli.installer.files import Change, apply, undo
from moorage_cli.installer.health import read_health, wait_until_healthy
from moorage_cli.installer.run import say


@dataclass(frozen=True)
class Step:
    """The writes that concern one static pod."""

    pod: str
    writes: list[Change]
    old_url: str | None = None
    """Where the process that the writes replace answers for its health, if there is one."""
    new_url: str | None = None
    """Where the pod answers after the writes. None if there is nothing to wait for."""
    check: Callable[[], Awaitable[str]] | None = None
    """Says what is wrong with the new pod, although it is healthy."""
    hint: str = ""


async def take_steps(steps: Sequence[Step], timeout: float, *, is_removal: bool) -> None:
    """Take the steps in order. If one fails, it is undone with all that came before it."""
    taken: list[Step] = []
    for step in steps:
        try:
            old = await read_health(step.old_url) if step.old_url else None
            apply(step.writes)
            taken.append(step)
            if not step.new_url:
                continue
            say(f"Waiting for the kubelet to {'restart' if old else 'start'} the {step.pod} ...")
            replacing = old if step.old_url == step.new_url else None
            problem = await wait_until_healthy(step.new_url, timeout, replacing=replacing)
            if not problem and step.check:
                problem = await step.check()
        except BaseException:  # A signal or a failed write. Nobody would be left to watch the new pod.
            _roll_back(taken, "interrupted")
            say("Interrupted, and rolled back.")
            raise
        if not problem:
            continue
        failure = f"the new {step.pod} was not healthy in {timeout:g} s ({problem}){step.hint}"
        if is_removal and old and old.problem:  # Moorage's entry may be what broke it, so it must stay out.
            raise CommandError(f"{failure}; the change stays, since the old one was unhealthy too")
        raise CommandError(f"{failure}; {await _recover(taken, timeout, failure)}")


async def _recover(taken: list[Step], timeout: float, failure: str) -> str:
    """Roll back, and say in what state that leaves the node."""
    say(f"Rolling back: {failure}.")
    _roll_back(taken, failure)
    restarted = {step.pod: step.old_url for step in taken if step.old_url and step.new_url}
    for pod, url in reversed(restarted.items()):
        if problem := await wait_until_healthy(url, timeout):
            return f"the files are rolled back, but THE {pod.upper()} IS DOWN ({problem})"
    return "rolled back" + "".join(f", and the {pod} is healthy again" for pod in restarted)


def _roll_back(taken: list[Step], failure: str) -> None:
    if edited := undo(change for step in taken for change in step.writes):
        raise CommandError(f"{failure}; not rolled back, since someone else has just changed {edited}")
