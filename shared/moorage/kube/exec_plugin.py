"""Runs a kubeconfig's exec credential plugin as kubectl does.

The client library can run one too, but it hides stderr, where a plugin prompts and prints its login link.
It also ignores `interactiveMode` and `provideClusterInfo`.
"""

import asyncio
import base64
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from moorage.documents import describe
from moorage.errors import UserError
from moorage.kube.kubeconfig_entries import ClusterEntry, ExecPlugin, UserEntry

UNATTENDED_SECONDS = 60
"""The time that a plugin gets if no terminal is there. A person may take any time to log in."""

_STDIN, _STDERR = 0, 2
_CONFIG_EXTENSION = "client.authentication.k8s.io/exec"


class _CredentialStatus(msgspec.Struct, rename="camel"):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""

    def __post_init__(self) -> None:
        has_certificate, has_key = bool(self.client_certificate_data), bool(self.client_key_data)
        if has_certificate != has_key or not (self.token or has_certificate):
            raise ValueError("expected a token, or a certificate with its key")


class _Credential(msgspec.Struct, rename="camel"):
    api_version: str
    status: _CredentialStatus


async def with_plugin_credentials(user: UserEntry, plugin: ExecPlugin, cluster: ClusterEntry) -> UserEntry:
    """The user, with the token or certificate that the plugin prints. Raises UserError."""
    try:
        credential = msgspec.json.decode(await _run(plugin, cluster), type=_Credential)
    except msgspec.DecodeError as error:
        raise _failure(plugin, f"printed no ExecCredential: {describe(error)}") from None
    if credential.api_version != plugin.api_version:
        raise _failure(plugin, f"answered in {credential.api_version}, not in {plugin.api_version}")
    return replace(
        user,
        token=credential.status.token,
        client_certificate_data=_base64(credential.status.client_certificate_data.encode()),
        client_key_data=_base64(credential.status.client_key_data.encode()),
    )


async def _run(plugin: ExecPlugin, cluster: ClusterEntry) -> bytes:
    is_interactive = plugin.interactive_mode != "Never" and os.isatty(_STDIN)
    if plugin.interactive_mode == "Always" and not is_interactive:
        raise _failure(plugin, "has interactiveMode: Always, but standard input is not a terminal")
    spec: dict[str, Any] = {"interactive": is_interactive}
    if plugin.provide_cluster_info:
        spec["cluster"] = _cluster_info(cluster)
    request = msgspec.json.encode({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec})
    variables = {each.name: each.value for each in plugin.env} | {"KUBERNETES_EXEC_INFO": request.decode()}
    try:
        process = await asyncio.create_subprocess_exec(
            plugin.command,
            *plugin.args,
            env={**os.environ, **variables},
            stdin=None if is_interactive else asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
        )
    except OSError as error:
        raise _failure(plugin, f"cannot be run: {error.strerror}. {plugin.install_hint}".strip()) from None
    try:
        async with asyncio.timeout(None if is_interactive or os.isatty(_STDERR) else UNATTENDED_SECONDS):
            output, _ = await process.communicate()
    except TimeoutError:
        raise _failure(plugin, f"gave no answer in {UNATTENDED_SECONDS} s") from None
    finally:
        with suppress(ProcessLookupError):
            process.kill()
    if process.returncode:
        raise _failure(plugin, f"exited with code {process.returncode}")
    return output


def _cluster_info(cluster: ClusterEntry) -> dict[str, Any]:
    info: dict[str, Any] = msgspec.to_builtins(replace(cluster, certificate_authority="", extensions=[]))
    if cluster.certificate_authority and not cluster.certificate_authority_data:
        info["certificate-authority-data"] = _base64(Path(cluster.certificate_authority).read_bytes())
    info["config"] = next(
        (each.extension for each in cluster.extensions if each.name == _CONFIG_EXTENSION), None
    )
    return info


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _failure(plugin: ExecPlugin, what: str) -> UserError:
    return UserError(f"the exec plugin {plugin.command} {what}")
