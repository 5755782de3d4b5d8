"""Finds the API server and its credentials: a kubeconfig, or the pod's service account."""

import asyncio
import os
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from moorage.documents import describe, read_documents
from moorage.errors import UserError

if TYPE_CHECKING:
    from kubernetes_asyncio.client import ApiClient

EXEC_PLUGIN_SECONDS = 60


class _Cluster(msgspec.Struct):
    server: str


class _Context(msgspec.Struct):
    cluster: str


class _NamedCluster(msgspec.Struct):
    name: str
    cluster: _Cluster


class _NamedContext(msgspec.Struct):
    name: str
    context: _Context


class _Kubeconfig(msgspec.Struct, rename="kebab"):
    current_context: str
    contexts: list[_NamedContext]
    clusters: list[_NamedCluster]


def check_kubeconfig(path: Path) -> None:
    """Raises UserError unless the file leads to a server."""
    documents = read_documents(path)
    try:
        config = msgspec.convert(documents[0] if documents else {}, _Kubeconfig)
    except msgspec.ValidationError as error:
        raise UserError(f"{path}: not a usable kubeconfig: {describe(error)}") from None
    context = next((each.context for each in config.contexts if each.name == config.current_context), None)
    if context is None:
        raise UserError(f"{path}: current-context {config.current_context!r} is not among the contexts")
    if all(each.name != context.cluster for each in config.clusters):
        raise UserError(f"{path}: cluster {context.cluster!r} is not among the clusters")


def find_kubeconfig(given: Path | None) -> str | None:
    """The flag, else the service account (None), else what kubectl would use. Raises UserError."""
    if given is None:
        if os.environ.get("KUBERNETES_SERVICE_HOST") and not os.environ.get("KUBECONFIG"):
            return None
        named = os.environ.get("KUBECONFIG", "")
        if os.pathsep in named:
            return named  # Only the merged files have to be complete.
        given = Path(named or "~/.kube/config").expanduser()
        if not named and not given.exists():
            raise UserError("no cluster to talk to: pass --kubeconfig, or run inside a pod")
    check_kubeconfig(given)
    return str(given)


async def open_client(kubeconfig: str | None) -> "ApiClient":
    """With credentials read afresh, which runs the exec plugin if there is one."""
    # Importing this costs 0.8 s and 66 MiB, which `--cluster` and the checks above need not pay.
    from kubernetes_asyncio import client, config

    configuration = client.Configuration()
    if kubeconfig is None:
        config.load_incluster_config(client_configuration=configuration)
    else:
        async with asyncio.timeout(EXEC_PLUGIN_SECONDS):
            await config.load_kube_config(
                kubeconfig, client_configuration=configuration, persist_config=False
            )
    opened = client.ApiClient(configuration)
    opened.user_agent = "moorage"
    return opened
