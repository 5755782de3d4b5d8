"""Keeps one node's scheduler wired for as long as the release wants that, and then takes Moorage out.

It acts only on a cause that it can name, and not on every difference from its own plan. So it leaves a
person's edits alone, and the installer of a newer release too.
"""

import asyncio
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import NoReturn, Self
from urllib.parse import urlsplit

import msgspec

from moorage.cluster.timestamp import timestamp
from moorage.errors import UserError
from moorage.kube.api import Api, ApiError
from moorage.kube.names import api_path
from moorage.kube.secret import read_secret
from moorage.service.settings import own_namespace
from moorage_cli.errors import CommandError, WaitTimeoutError
from moorage_cli.installer.document import Document
from moorage_cli.installer.extenders import url_prefixes
from moorage_cli.installer.files import ChangedMeanwhileError, locked
from moorage_cli.installer.gateway import at_address
from moorage_cli.installer.node import ControlPlaneNode
from moorage_cli.installer.relay import has_current_certificates, relay_paths
from moorage_cli.installer.run import Notice, Run, say
from moorage_cli.installer.static_pod import carry_out
from moorage_cli.installer.unwiring import own_prefixes, uninstall_plan
from moorage_cli.installer.watchdog_pod import CREDENTIAL_FILES, WatchdogState, credential_files, read_state
from moorage_cli.installer.wiring import Wiring, install_plan

MANIFEST_SECONDS = 0.1
"""Well below the time that a kubelet takes to replace a static pod, so the unwired one places nothing."""
CLUSTER_SECONDS = 10
MISSES = 2
"""How often in a row the Service must be missing. A tool that replaces an object deletes it for a moment."""
BACKOFF_SECONDS = 300
"""After a change that was rolled back, since each try restarts the scheduler or the relay twice."""


class NodeWatchdog:
    def __init__(self, directory: Path, run: Run) -> None:
        self._directory, self._run = directory, run
        self._api: Api | None = None
        self._seen: list[tuple[str, int, int]] | None = None
        self._misses = 0
        self._cleanup = AsyncExitStack()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._cleanup.aclose()

    async def run(self) -> NoReturn:
        async with self, asyncio.TaskGroup() as tasks:
            tasks.create_task(_repeat(self.check_manifest, MANIFEST_SECONDS))
            await _repeat(self.check_cluster, CLUSTER_SECONDS)

    async def check_manifest(self) -> None:
        """Write at once, without the installer's checks of the gateway and of the old scheduler."""
        files = sorted((self._directory / "manifests").glob("[!.]*"))
        if (
            seen := [(each.name, each.stat().st_ino, each.stat().st_ctime_ns) for each in files]
        ) == self._seen:
            return
        async with locked(self._directory, self._run.timeout):
            node = self._node()
            if (state := read_state(node)) and not _is_wired(node):
                say("The scheduler's manifest no longer leads to Moorage. Wiring it in again.")
                wiring = Wiring.of(state, credential_files(node.local(node.watchdog_home)))
                await self._install(node, replace(wiring, rewired_at=timestamp(time.time())))
        self._seen = seen

    async def check_cluster(self) -> None:
        self._seen = None  # The scheduler's configuration is a file of its own, which can change too.
        node = self._node()
        if not (state := read_state(node)):
            return
        marker = state.watchdog.while_service
        self._misses = self._misses + 1 if marker and not await self._service(node, marker) else 0
        if self._misses >= MISSES:
            async with locked(self._directory, self._run.timeout):
                if read_state(node) == state and not await self._service(node, marker):
                    say(f"The Service {marker} is gone. Taking Moorage out of the scheduler.")
                    await carry_out(node, uninstall_plan(node), self._run, is_removal=True)
        elif not self._misses:
            await self._follow_release(node, state)

    async def _follow_release(self, node: ControlPlaneNode, state: WatchdogState) -> None:
        kept = {
            key: file.read_bytes() for key, file in credential_files(node.local(node.watchdog_home)).items()
        }
        url, credentials = await self._url(node, state), await self._credentials(node, state) or kept
        if (url, credentials) == (state.url, kept) and (not state.relay or has_current_certificates(node)):
            return
        with tempfile.TemporaryDirectory() as directory:
            for key, content in credentials.items():
                (Path(directory) / CREDENTIAL_FILES[key]).write_bytes(content)
            async with locked(self._directory, self._run.timeout):
                if read_state(node) == state:
                    say("A certificate or the gateway's address has changed.")
                    moved = msgspec.structs.replace(state, url=url)
                    await self._install(node, Wiring.of(moved, credential_files(Path(directory))))

    async def _url(self, node: ControlPlaneNode, state: WatchdogState) -> str:
        name = state.watchdog.follow_service
        service = await self._service(node, name) if name else None
        addresses = msgspec.json.decode(service)["spec"].get("clusterIPs") if service else None
        if not addresses or urlsplit(state.url).hostname in addresses:
            return state.url
        return at_address(state.url, addresses[0])

    async def _credentials(self, node: ControlPlaneNode, state: WatchdogState) -> dict[str, bytes] | None:
        name = state.watchdog.follow_secret
        secret = await read_secret(await self._connect(node), own_namespace(), name) if name else None
        if secret is None or not all(map(secret.data.get, CREDENTIAL_FILES.values())):
            return None
        return {key: secret.data[name] for key, name in CREDENTIAL_FILES.items()}

    async def _service(self, node: ControlPlaneNode, name: str) -> bytes | None:
        api = await self._connect(node)
        return await api.find(api_path("api", "v1", "namespaces", own_namespace(), "services", name))

    async def _connect(self, node: ControlPlaneNode) -> Api:
        """As the scheduler, since a static pod has no service account."""
        if self._api is None:
            if not (kubeconfig := node.kubeconfig_path()):
                raise UserError(
                    "the scheduler's manifest names no kubeconfig, so the release cannot be followed"
                )
            self._api = await self._cleanup.enter_async_context(Api(str(node.local(kubeconfig))))
        return self._api

    async def _install(self, node: ControlPlaneNode, wiring: Wiring) -> None:
        contents, _ = install_plan(node, wiring)
        changes_relay = any(contents[path] != node.read(path) for path in relay_paths(node))
        await carry_out(node, contents, self._run, wiring.relay if changes_relay else None)
        say(f"The scheduler's configuration calls Moorage at {wiring.gateway.url}.")

    def _node(self) -> ControlPlaneNode:
        return ControlPlaneNode(self._directory, PurePosixPath(self._directory))


def _is_wired(node: ControlPlaneNode) -> bool:
    manifest = node.manifest()
    path = node.config_path(manifest)
    if path is None or (content := node.read(path)) is None:
        return False
    sees_its_keys = manifest.on_host(node.mounted) == node.mounted or not node.local(node.mounted).exists()
    return sees_its_keys and not own_prefixes(node).isdisjoint(
        url_prefixes(Document(node.local(path), content))
    )


async def _repeat(check: Callable[[], Awaitable[None]], seconds: float) -> NoReturn:
    notice = Notice()
    while True:
        pause = seconds
        try:
            await check()
            notice.show("")
        except (ApiError, ChangedMeanwhileError, OSError, UserError, WaitTimeoutError) as error:
            notice.show(str(error))  # Nothing was changed, so there is no need to pause.
        except CommandError as error:
            say(f"{error}. The next try is in {BACKOFF_SECONDS} s.")
            pause = BACKOFF_SECONDS
        await asyncio.sleep(pause)
