"""The kubelet's topology, CPU and memory policies."""

import asyncio
import ssl
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import aiohttp
import msgspec
import structlog

from moorage.documents import describe, read_documents
from moorage.errors import UserError
from moorage.features.topology.report import PINNING, POLICY_NAMES
from moorage_agent.messages import Holdings
from moorage_agent.settings import Configz, ReadingError

log = structlog.get_logger()

STATE_FILES = {"cpu": "cpu_manager_state", "memory": "memory_manager_state"}
CONFIGZ_SECONDS = 5


class KubeletConfig(msgspec.Struct, frozen=True, rename="camel"):
    """The kubelet takes an empty value for its default."""

    topology_manager_policy: str | None = None
    topology_manager_scope: str | None = None
    cpu_manager_policy: str | None = None
    memory_manager_policy: str | None = None
    cpu_manager_policy_options: dict[str, str | bool] | None = None
    topology_manager_policy_options: dict[str, str | bool | int] | None = None

    @property
    def policy_options(self) -> list[str]:
        """The options that are turned on."""
        options = {**(self.cpu_manager_policy_options or {}), **(self.topology_manager_policy_options or {})}
        return sorted(name for name, value in options.items() if str(value).lower() in ("1", "t", "true"))

    @property
    def topology_policy(self) -> str:
        """The topology policy's name in a CustomNodeResource."""
        return _name(self.topology_manager_policy or "none", self.topology_manager_scope or "container")


@cache  # So that it warns once.
def _name(policy: str, scope: str) -> str:
    name = next((name for name, meaning in POLICY_NAMES.items() if meaning == (policy, scope)), "None")
    if name == "None" and policy != "none":
        log.warning("reporting an unknown topology policy or scope as None", policy=policy, scope=scope)
    return name


class _Configz(msgspec.Struct):
    kubeletconfig: KubeletConfig


class _State(msgspec.Struct, rename="camel"):
    policy_name: str


async def read_kubelet_config(source: Sequence[Path] | Configz) -> KubeletConfig:
    return (
        await _ask(source)
        if isinstance(source, Configz)
        else await asyncio.to_thread(read_config_files, source)
    )


def read_config_files(paths: Sequence[Path]) -> KubeletConfig:
    """Later files override earlier ones, key by key. A directory stands for its drop-ins (`--config-dir`)."""
    merged: dict[str, Any] = {}
    try:
        for path in paths:
            for file in sorted(path.rglob("*.conf")) if path.is_dir() else [path]:
                for key, value in _settings_in(file).items():
                    both_are_maps = isinstance(value, dict) and isinstance(merged.get(key), dict)
                    merged[key] = merged[key] | value if both_are_maps else value
    except (UserError, OSError) as error:
        raise ReadingError(
            f"cannot read the kubelet's config: {error}; see --kubelet-config and --kubelet-url"
        ) from None
    return msgspec.convert(merged, KubeletConfig)


def read_managers(
    directories: Sequence[Path], allocatable: Holdings, config: KubeletConfig | None = None
) -> dict[str, str]:
    """Read the managers' policies from their state files, else from what is pinnable and the config.

    The config matters while the kubelet starts. It offers nothing to pin then, whatever its policy.
    """
    config = config or KubeletConfig()
    pins_cpus = allocatable.cpus or config.cpu_manager_policy == PINNING["cpu"]
    pins_memory = allocatable.memory or config.memory_manager_policy == PINNING["memory"]
    managers = {
        "cpu": PINNING["cpu"] if pins_cpus else "none",
        "memory": PINNING["memory"] if pins_memory else "None",
    }
    for resource, name in STATE_FILES.items():
        for directory in directories:
            with suppress(OSError, msgspec.DecodeError):
                managers[resource] = msgspec.json.decode(
                    (directory / name).read_bytes(), type=_State
                ).policy_name
                break
    return managers


def _settings_in(file: Path) -> dict[str, Any]:
    documents = [each for each in read_documents(file) if isinstance(each, dict)]
    document = next((each for each in documents if each.get("kind") == "KubeletConfiguration"), None)
    if document is None:
        raise UserError(f"{file}: it holds no object of kind KubeletConfiguration")
    try:
        msgspec.convert(document, KubeletConfig)
    except msgspec.ValidationError as error:
        raise UserError(f"{file}: {describe(error, document)}") from None
    return document


async def _ask(kubelet: Configz) -> KubeletConfig:
    url = f"{kubelet.url.rstrip('/')}/configz"
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(CONFIGZ_SECONDS)) as session,
            session.get(url, allow_redirects=False, **_credentials(kubelet)) as response,
        ):
            if response.status != 200:
                body = await response.text(errors="replace")
                raise ReadingError(f"{url} answered {response.status}: {body[:200].strip()}")
            return msgspec.json.decode(await response.read(), type=_Configz).kubeletconfig
    except aiohttp.ClientConnectorCertificateError:
        raise ReadingError(
            f"{url}: the certificate is not trusted; see --kubelet-ca-file and --kubelet-insecure-tls"
        ) from None
    except (aiohttp.ClientError, TimeoutError, msgspec.DecodeError) as error:
        raise ReadingError(f"{url}: {describe(error) or 'timed out'}") from None


def _credentials(kubelet: Configz) -> dict[str, Any]:
    """Read for each call, since the token is rotated."""
    try:
        token = kubelet.token_file.read_text().strip()
        trust = ssl.create_default_context(cadata=kubelet.ca_file.read_text()) if kubelet.ca_file else False
    except (ssl.SSLError, ValueError):
        raise ReadingError(
            f"{kubelet.ca_file} is not a PEM certificate, or {kubelet.token_file} is not text"
        ) from None
    except OSError as error:
        raise ReadingError(f"{error.filename}: {error.strerror}") from None
    return {"headers": {"Authorization": f"Bearer {token}"}, "ssl": trust}
