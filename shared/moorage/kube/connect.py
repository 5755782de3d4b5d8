"""Finds the API server and its credentials: a kubeconfig, or the pod's service account."""

import asyncio
import os
from pathlib import Path
from typing import TYPE_CHECKING

from moorage.errors import UserError
from moorage.kube.kubeconfig import read_kubeconfig

if TYPE_CHECKING:
    from kubernetes_asyncio.client import ApiClient

EXEC_PLUGIN_SECONDS = 60


def find_kubeconfig(given: Path | None) -> str | None:
    """The flag, else the service account (None), else what kubectl would use. Raises UserError."""
    if given is None:
        if os.environ.get("KUBERNETES_SERVICE_HOST") and not os.environ.get("KUBECONFIG"):
            return None
        named = os.environ.get("KUBECONFIG", "")
        if os.pathsep in named:
            read_kubeconfig(_files(named))
            return named
        given = Path(named or "~/.kube/config").expanduser()
        if not named and not given.exists():
            raise UserError("no cluster to talk to: pass --kubeconfig, or run inside a pod")
    read_kubeconfig([given])
    return str(given)


def _files(kubeconfig: str) -> list[Path]:
    """Of a list, those that are missing are skipped."""
    listed = [Path(each).expanduser() for each in kubeconfig.split(os.pathsep) if each]
    return [each for each in listed if each.exists()] or listed


async def open_client(kubeconfig: str | None) -> "ApiClient":
    """With credentials read afresh, which runs the exec plugin if there is one."""
    # Importing this costs 0.8 s and 66 MiB, which `--cluster` and the checks above need not pay.
    from kubernetes_asyncio import client, config

    configuration = client.Configuration()
    if kubeconfig is None:
        config.load_incluster_config(client_configuration=configuration)
    else:
        async with asyncio.timeout(EXEC_PLUGIN_SECONDS):
            await config.load_kube_config_from_dict(
                read_kubeconfig(_files(kubeconfig)), client_configuration=configuration
            )
    opened = client.ApiClient(configuration)
    opened.user_agent = "moorage"
    return opened
