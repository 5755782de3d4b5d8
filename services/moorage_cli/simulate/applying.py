"""Applies the change with kubectl itself, so that it merges exactly as it would on the real cluster."""

import json
from collections.abc import Sequence

from moorage.errors import UserError
from moorage.kube.api import ApiError
from moorage_cli.binaries import find_program
from moorage_cli.processes import Command, running
from moorage_cli.sandbox.api_server import ApiServer
from moorage_cli.sandbox.client import Client, Object
from moorage_cli.simulate.loading import Loader
from moorage_cli.simulate.objects import name_of

_FIRST = ("Namespace", "PriorityClass", "RuntimeClass", "LimitRange")
_ON_DELETE = {"spec": {"updateStrategy": {"type": "OnDelete", "rollingUpdate": None}}}


async def apply_change(server: ApiServer, client: Client, loader: Loader, change: Sequence[Object]) -> None:
    """Raises UserError with kubectl's words if an object is refused."""
    items = sorted(map(loader.relinked, change), key=lambda item: item["kind"] not in _FIRST)
    await _kubectl_apply(server, items)
    for item in change:
        try:
            await loader.restore_status(item)
        except ApiError as error:
            raise UserError(f"--apply: {name_of(item)}: {error}") from None
    await _prevent_false_rollouts(client, loader)


async def _kubectl_apply(server: ApiServer, items: Sequence[Object]) -> None:
    file, log = server.directory / "change.json", server.directory / "kubectl.log"
    file.write_text("\n".join(map(json.dumps, items)))  # Of a List, kubectl would demand whole objects.
    arguments = [await find_program("kubectl"), f"--kubeconfig={server.kubeconfig}", "apply", "-f", file]
    # Nothing of the user's environment or home gets in, so nothing can lead to a real cluster.
    async with running(Command("kubectl", list(map(str, arguments)), {"HOME": str(file.parent)}, log)) as run:
        if await run.wait():
            raise UserError(f"--apply: {complaints(log.read_text(errors='replace'), str(file))}")


def complaints(output: str, file: str) -> str:
    """kubectl's errors, without its successes, its warnings and the patches that it quotes."""
    noise = (
        "Warning:",
        "{",
        "to:",
        "Resource: ",
        "Name: ",
        "Error from server (Invalid): error when applying patch",
    )
    lines = [
        line.replace(f' "{file}"', "").removeprefix("for:: ")
        for line in output.splitlines()
        if not line.startswith(noise) and not line.endswith((" created", " configured", " unchanged"))
    ]
    return " ".join(lines)[:2000]


async def _prevent_false_rollouts(client: Client, loader: Loader) -> None:
    """Another release of Kubernetes hashes the same template differently, and would replace every pod."""
    for kind in ("StatefulSet", "DaemonSet"):
        for item in await client.list(kind):
            name = name_of(item | {"kind": kind})
            if (old := loader.created.get(name)) and old["spec"]["template"] == item["spec"]["template"]:
                await client.patch(kind, name.name, _ON_DELETE, name.namespace)
