"""etcd and kube-apiserver, with a throwaway certificate and one administrator's token."""

import json
import platform
import secrets
import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import aiohttp

from moorage.service.issuing import Authority
from moorage_cli.binaries import find_program
from moorage_cli.ports import LOOPBACK, free_port
from moorage_cli.private_files import write_private
from moorage_cli.processes import Command, serving


@dataclass(frozen=True)
class ApiServer:
    """A running API server. Its files, and the logs of all that runs against it, are in `directory`."""

    directory: Path
    port: int
    token: str

    @property
    def url(self) -> str:
        return f"https://{LOOPBACK}:{self.port}"

    @property
    def kubeconfig(self) -> Path:
        return self.directory / "kubeconfig"

    @property
    def certificate(self) -> Path:
        return self.directory / "apiserver.crt"

    @property
    def client_authority(self) -> Path:
        """The CA of the certificate that the API server shows to etcd and to the server of an APIService."""
        return self.directory / "etcd-ca.crt"

    def write_kubeconfig(self, path: Path, port: int, token: str | None = None) -> None:
        """Write a kubeconfig that reaches this server on `port`: its own, or a proxy's.

        Without a token it is the administrator's.
        """
        cluster = {"server": f"https://{LOOPBACK}:{port}", "certificate-authority": str(self.certificate)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "sandbox", "cluster": cluster}],
            "users": [{"name": "sandbox", "user": {"token": token or self.token}}],
            "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": "sandbox"}}],
            "current-context": "sandbox",
        }
        write_private(path, json.dumps(config, indent=2).encode())

    def session(self) -> aiohttp.ClientSession:
        """Return an HTTP session with the administrator's rights. The caller closes it."""
        return aiohttp.ClientSession(
            self.url,
            connector=aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=self.certificate), limit=32),
            headers={"Authorization": f"Bearer {self.token}"},
            timeout=aiohttp.ClientTimeout(total=60),
        )

    async def is_ready(self) -> bool:
        try:
            # The default namespace is made shortly after the server calls itself ready.
            async with self.session() as session:
                for path in ("/readyz", "/api/v1/namespaces/default"):
                    async with session.get(path, raise_for_status=True):
                        pass
        except (OSError, aiohttp.ClientError):  # OSError: the certificate is not written yet.
            return False
        return True


async def component(name: str, directory: Path, flags: Mapping[str, object]) -> Command:
    """Return the command for one control-plane program."""
    # Nothing of the user's environment gets in, so that KUBECONFIG cannot lead to a real cluster.
    environment = {"ETCD_UNSUPPORTED_ARCH": "arm64"} if platform.machine() == "aarch64" else {}
    environment["GOGC"] = "400"  # A sandbox is small and short-lived, so it trades memory for CPU.
    arguments = [f"--{flag}={value}" for flag, value in flags.items()]
    return Command(name, [await find_program(name), *arguments], environment, log=directory / f"{name}.log")


@asynccontextmanager
async def run_api_server(directory: Path) -> AsyncIterator[ApiServer]:
    async with prepare_api_server(directory) as (server, command), serving(command, server.is_ready):
        yield server


@asynccontextmanager
async def prepare_api_server(directory: Path) -> AsyncIterator[tuple[ApiServer, Command]]:
    """Run etcd, and leave it to the caller to start the API server, as often as it likes."""
    server = ApiServer(directory, free_port(), secrets.token_hex(16))
    server.write_kubeconfig(server.kubeconfig, server.port)
    tokens = write_private(directory / "tokens.csv", f"{server.token},admin,admin,system:masters\n".encode())
    # The server makes this key for its own certificate before it reads the service-account flags.
    # So it can sign tokens too.
    key = server.certificate.with_suffix(".key")

    async with _run_etcd(server) as etcd_flags:
        flags = {
            **etcd_flags,
            "proxy-client-cert-file": etcd_flags["etcd-certfile"],
            "proxy-client-key-file": etcd_flags["etcd-keyfile"],
            "bind-address": LOOPBACK,
            "advertise-address": LOOPBACK,
            "secure-port": server.port,
            "endpoint-reconciler-type": "none",
            "cert-dir": directory,
            "token-auth-file": tokens,
            "authorization-mode": "RBAC",
            "service-account-issuer": server.url,
            "service-account-key-file": key,
            "service-account-signing-key-file": key,
            "service-cluster-ip-range": "10.96.0.0/16",
            # Nothing here makes service accounts, or lifts the not-ready taint from a new node.
            "disable-admission-plugins": "ServiceAccount,TaintNodesByCondition",
            "allow-privileged": "true",
        }
        yield server, await component("kube-apiserver", directory, flags)


@asynccontextmanager
async def _run_etcd(server: ApiServer) -> AsyncIterator[Mapping[str, object]]:
    """Yield the flags with which kube-apiserver reaches it.

    etcd holds whole objects, such as a dump's pods, so both of its ports ask for a client certificate.
    """
    directory, authority = server.directory, Authority.create("moorage-sandbox-etcd")
    # One certificate serves etcd and the API server, since one user runs both.
    pair = authority.issue("etcd", [LOOPBACK], server=True, client=True)
    ca = write_private(server.client_authority, authority.certificate)
    certificate = write_private(directory / "etcd.crt", pair.certificate)
    key = write_private(directory / "etcd.key", pair.key)
    tls = {"cert-file": certificate, "key-file": key, "trusted-ca-file": ca, "client-cert-auth": "true"}

    url, peer_url = (f"https://{LOOPBACK}:{free_port()}" for _ in range(2))
    flags = {
        "data-dir": directory / "etcd",
        "listen-client-urls": url,
        "advertise-client-urls": url,
        "listen-peer-urls": peer_url,
        "initial-advertise-peer-urls": peer_url,
        "initial-cluster": f"default={peer_url}",
        **tls,
        **{f"peer-{flag}": value for flag, value in tls.items()},
        "unsafe-no-fsync": "true",
        # A lone member waits out an election timeout before it serves.
        "heartbeat-interval": 20,
        "election-timeout": 100,
    }
    client = ssl.create_default_context(cafile=ca)
    client.load_cert_chain(certificate, key)
    async with serving(await component("etcd", directory, flags), partial(answers, f"{url}/health", client)):
        yield {"etcd-servers": url, "etcd-cafile": ca, "etcd-certfile": certificate, "etcd-keyfile": key}


async def answers(url: str, tls: ssl.SSLContext | bool = False) -> bool:
    """Ask a health page on loopback. A component keeps its self-made certificate to itself."""
    try:
        async with aiohttp.ClientSession() as session, session.get(url, ssl=tls) as response:
            return response.ok
    except aiohttp.ClientError:
        return False
