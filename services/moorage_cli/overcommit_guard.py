"""`moorage uninstall check`: refuses while removing the webhook could harm a pod."""

import asyncio
import time
from pathlib import Path

from moorage.features.topology import keys
from moorage.kube.api import Api, ApiError
from moorage.kube.connect import find_kubeconfig
from moorage_cli.errors import CommandError
from moorage_webhook.removal import overcommitted_nodes

MAX_NODES_NAMED = 10
POLL_SECONDS = 2


async def require_real_sizes(kubeconfig: Path | None, timeout: float) -> None:
    """Raises CommandError unless every node is back at its real size within `timeout` seconds."""
    deadline = time.monotonic() + timeout
    async with Api(find_kubeconfig(kubeconfig)) as api:
        try:
            while nodes := await overcommitted_nodes(api):
                if time.monotonic() >= deadline:
                    raise CommandError(_refusal(nodes))
                await asyncio.sleep(POLL_SECONDS)
        except ApiError as error:
            raise CommandError(f"cannot tell whether a node is overcommitted: {error}") from None
    print("No node is overcommitted.")


def _refusal(nodes: dict[str, list[str]]) -> str:
    named = [f"{name} ({', '.join(resources)})" for name, resources in sorted(nodes.items())]
    more = f" and {len(named) - MAX_NODES_NAMED} more" if len(named) > MAX_NODES_NAMED else ""
    return (
        f"these nodes are overcommitted: {', '.join(named[:MAX_NODES_NAMED])}{more}. Without the webhook, a "
        "kubelet that restarts would fail the running pods that no longer fit. "
        f"Run `kubectl label nodes --all {keys.POOL}-`, "
        f"drain the nodes that `kubectl get nodes -l {keys.MANAGED}` still lists, and try again"
    )
