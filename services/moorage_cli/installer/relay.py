"""The relay: a gateway on the node's loopback that forwards the scheduler's calls to the cluster's gateway.

A scheduler whose extender is not ignorable binds nothing while that extender is unreachable, not even
Moorage's own pods. The relay still passes those. It is a static pod, so it needs no scheduler, and it
has a manifest of its own, since `kubeadm upgrade` writes the scheduler's manifest anew.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import PurePosixPath
from typing import Any

from cryptography import x509

from moorage.errors import UserError
from moorage.service.issuing import Authority, renewal_time
from moorage.service.settings import Settings
from moorage_cli.installer.document import Document
from moorage_cli.installer.gateway import Gateway
from moorage_cli.installer.node import ControlPlaneNode, digest
from moorage_cli.installer.own_pods import HostMount, as_yaml, check_image, own_pod
from moorage_cli.installer.pod_shape import StaticPod
from moorage_cli.scheduler_config import RELAY_PORT

NAME = "moorage-relay"
CLIENT_FILES = {"caFile": "relay-ca.crt", "certFile": "relay-client.crt", "keyFile": "relay-client.key"}
"""What the scheduler needs to call the relay, by the keys of its `tlsConfig`."""

_LOOPBACK = "127.0.0.1"
_MOUNT = PurePosixPath("/etc/moorage/relay")
# The relay's own files, by the flags that name them.
_SETTINGS_FILE = {"config": "config.yaml"}
_SERVER_FILES = {"tls-client-ca-file": "ca.crt", "tls-cert-file": "tls.crt", "tls-key-file": "tls.key"}
_UPSTREAM_FILES = {
    "upstream-ca-file": "upstream-ca.crt",
    "upstream-cert-file": "upstream.crt",
    "upstream-key-file": "upstream.key",
}
_UPSTREAM_FLAGS = dict(zip(("caFile", "certFile", "keyFile"), _UPSTREAM_FILES, strict=True))


@dataclass(frozen=True)
class RelayPod:
    image: str
    port: int = RELAY_PORT
    settings: Settings = field(default_factory=Settings)

    def __post_init__(self) -> None:
        check_image(self.image)

    @property
    def settings_file(self) -> dict[str, Any]:
        """The relay reads no other setting, and a change to its files restarts it."""
        return {
            "exemptNamespaces": sorted(self.settings.exempt_namespaces),
            "onFailure": self.settings.on_failure,
            "maxStateAge": f"{round(self.settings.max_state_age * 1000)}ms",
        }

    @property
    def url(self) -> str:
        return f"https://{_LOOPBACK}:{self.port}"

    def as_gateway(self, node: ControlPlaneNode) -> Gateway:
        """The relay as the scheduler calls it. Its files must have been written."""
        ca, certificate, key = (node.local(node.mounted / name) for name in CLIENT_FILES.values())
        return Gateway(self.url, ca, certificate, key)


def relay_paths(node: ControlPlaneNode) -> list[PurePosixPath]:
    """Every file that a relay can have."""
    own = (*_SETTINGS_FILE.values(), *_UPSTREAM_FILES.values())
    return [node.relay_manifest_path, *(node.relay_home / name for name in own), *_certificate_paths(node)]


def relay_files(node: ControlPlaneNode, relay: RelayPod, upstream: Gateway) -> dict[PurePosixPath, bytes]:
    credentials = {
        _UPSTREAM_FILES[_UPSTREAM_FLAGS[key]]: each for key, each in upstream.credentials().items()
    }
    own = credentials | {_SETTINGS_FILE["config"]: as_yaml(relay.settings_file)}
    files = _certificates(node) | {node.relay_home / name: content for name, content in own.items()}
    arguments = ["gateway", f"--host={_LOOPBACK}", f"--port={relay.port}", f"--upstream-url={upstream.url}"]
    if upstream.server_name:
        arguments.append(f"--upstream-server-name={upstream.server_name}")
    for flag, name in (_UPSTREAM_FILES | _SERVER_FILES | _SETTINGS_FILE).items():
        if node.relay_home / name in files:
            arguments.append(f"--{flag}={_MOUNT / name}")
    return files | {node.relay_manifest_path: _pod(node, relay, arguments, digest(b"".join(files.values())))}


def health_url(name: object, manifest: bytes) -> str | None:
    """Where the relay of an existing manifest answers. None if the manifest is damaged, and ran nothing."""
    with suppress(UserError):
        for container in Document(name, manifest).view(StaticPod).spec.containers:
            if container.liveness_probe and (probe := container.liveness_probe.http_get):
                return f"https://{_LOOPBACK}:{probe.port}{probe.path}"
    return None


def has_current_certificates(node: ControlPlaneNode) -> bool:
    authority, *others = (node.read(path) or b"" for path in _certificate_paths(node))
    with suppress(ValueError):
        return all(others) and datetime.now(UTC) < renewal_time(x509.load_pem_x509_certificate(authority))
    return False


def _certificate_paths(node: ControlPlaneNode) -> list[PurePosixPath]:
    """The authority, certificate and key of the relay, and then those of the scheduler."""
    server = (node.relay_home / name for name in _SERVER_FILES.values())
    return [*server, *(node.mounted / name for name in CLIENT_FILES.values())]


def _certificates(node: ControlPlaneNode) -> dict[PurePosixPath, bytes]:
    """Every pod on the host's network reaches loopback, so the relay asks for a client certificate too.

    The certificates are made once for each node, and are kept until one is missing or they are due.
    """
    paths = _certificate_paths(node)
    if has_current_certificates(node):
        return {path: node.read(path) or b"" for path in paths}
    authority = Authority.create(NAME)
    pairs = authority.issue(NAME, [_LOOPBACK], server=True), authority.issue("kube-scheduler", client=True)
    contents = (each for pair in pairs for each in (authority.certificate, pair.certificate, pair.key))
    return dict(zip(paths, contents, strict=True))


def _pod(node: ControlPlaneNode, relay: RelayPod, arguments: list[str], files_digest: str) -> bytes:
    container = {
        "args": arguments,
        "livenessProbe": {
            "httpGet": {"host": _LOOPBACK, "port": relay.port, "path": "/healthz", "scheme": "HTTPS"},
            "initialDelaySeconds": 30,
            "timeoutSeconds": 5,
            "failureThreshold": 6,
        },
        "resources": {"requests": {"cpu": "50m", "memory": "64Mi"}, "limits": {"memory": "1Gi"}},
    }
    mounts = [HostMount(node.relay_home, _MOUNT, read_only=True)]
    return own_pod("relay", relay.image, container, mounts, {"moorage.dev/config-hash": files_digest})
