"""Finds the API server and its credentials: a kubeconfig, or the pod's service account."""

import asyncio
import os
from copy import copy
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
from msgspec import to_builtins
from msgspec.structs import replace

from moorage.errors import UserError
from moorage.kube.exec_plugin import with_plugin_credentials
from moorage.kube.kubeconfig import read_kubeconfig
from moorage.kube.kubeconfig_entries import ClusterEntry, UserEntry

if TYPE_CHECKING:
    from kubernetes_asyncio.client import ApiClient

AUTH_PROVIDER_SECONDS = 60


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
    """Split a KUBECONFIG list. Files that are missing are skipped."""
    listed = [Path(each).expanduser() for each in kubeconfig.split(os.pathsep) if each]
    return [each for each in listed if each.exists()] or listed


class Clients:
    """Connection pools under one set of credentials: one for plain calls, and one for each watch.

    A TLS connection's buffers grow to its largest read and stay so. In a shared pool a busy watch would
    move to another connection each time it is renewed, until all of them had grown.
    """

    def __init__(self, client: "ApiClient") -> None:
        self._opened = {"": client}

    def get(self, watched_path: str = "") -> "ApiClient":
        if watched_path not in self._opened:
            self._opened[watched_path] = _with_own_pool(self._opened[""])
        return self._opened[watched_path]

    async def close(self) -> None:
        while self._opened:
            await self._opened.popitem()[1].close()


def _with_own_pool(client: Any) -> Any:
    """A copy that shares the TLS context. A new client would read certificate files that may be gone."""
    session, twin = client.rest_client.pool_manager, copy(client)
    twin.rest_client = copy(client.rest_client)
    twin.rest_client.pool_manager = aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(ssl=session.connector._ssl),
        headers=session.headers,
        trust_env=session.trust_env,
        read_bufsize=2**21,  # As in the library's own pool.
    )
    return twin


async def open_clients(kubeconfig: str | None) -> Clients:
    """Read the credentials afresh, which runs the exec plugin if there is one."""
    # Importing this costs 0.8 s and 66 MiB, which `--cluster` and the checks above need not pay.
    from kubernetes_asyncio import client, config

    configuration, user = client.Configuration(), UserEntry()
    if kubeconfig is None:
        config.load_incluster_config(client_configuration=configuration)
        configuration.refresh_api_key_hook = partial(_trim_token, configuration.refresh_api_key_hook)
    else:
        found = read_kubeconfig(_files(kubeconfig))
        user = await _with_credentials(found.user, found.cluster)
        async with asyncio.timeout(AUTH_PROVIDER_SECONDS):
            await config.load_kube_config_from_dict(
                _for_library(user, found.cluster), client_configuration=configuration
            )
    # Otherwise aiohttp looks for a proxy in a thread, on every call.
    host = urlsplit(str(configuration.host)).hostname or ""
    configuration.trust_env = bool(getproxies().keys() - {"no"}) and not proxy_bypass(host)
    opened = client.ApiClient(configuration)
    opened.user_agent = "moorage"
    # On the session, because the library's own headers cannot repeat a name.
    opened.rest_client.pool_manager.headers.extend(user.impersonation_headers())
    return Clients(opened)


async def _with_credentials(user: UserEntry, cluster: ClusterEntry) -> UserEntry:
    """Get the credentials in kubectl's order: the token file, the token, and last the exec plugin."""
    if user.token_file:
        user = replace(user, token=_token_in(Path(user.token_file), user.token))
    if user.exec and not (user.token or user.username or user.has_certificate):
        user = await with_plugin_credentials(user, user.exec, cluster)
    token = user.token.strip()
    if not (token.isascii() and token.isprintable()):
        raise UserError(f"{user.token_file or 'the token'} must be one line of ASCII text")
    return replace(user, token=token, token_file="", exec=None)


def _token_in(file: Path, fallback: str) -> str:
    try:
        token, fault = file.read_text("utf-8-sig", "replace").strip(), " is empty"
    except OSError as error:
        token, fault = "", f": {error.strerror}"
    if not (token or fallback):
        raise UserError(f"tokenFile {file}{fault}")
    return token or fallback


def _trim_token(reread: Any, configuration: Any) -> None:
    """The library sends the service account's token file as it is, and a header cannot hold a newline."""
    reread(configuration)
    configuration.api_key["BearerToken"] = configuration.api_key["BearerToken"].strip()


def _for_library(user: UserEntry, cluster: ClusterEntry) -> dict[str, Any]:
    return {
        "current-context": "current",
        "contexts": [{"name": "current", "context": {"cluster": "current", "user": "current"}}],
        "clusters": [{"name": "current", "cluster": to_builtins(cluster)}],
        "users": [{"name": "current", "user": to_builtins(user)}],
    }
