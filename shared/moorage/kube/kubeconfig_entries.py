"""The entries of a kubeconfig. Each refuses by name what the client library would ignore or fail on."""

from typing import Any, Literal
from urllib.parse import quote

from msgspec import Struct, field

_AUTH_PROVIDERS = ("oidc", "gcp")


class Context(Struct):
    cluster: str = ""
    user: str = ""


class Extension(Struct):
    name: str
    extension: Any = None


class ClusterEntry(Struct, rename="kebab", omit_defaults=True):
    server: str = ""
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""
    extensions: list[Extension] = []

    def __post_init__(self) -> None:
        if not self.server.startswith(("https://", "http://")):
            raise ValueError("server must be a URL that begins with https:// or http://")
        if self.proxy_url and not self.proxy_url.startswith(("https://", "http://")):
            raise ValueError("proxy-url: SOCKS is not supported, only https:// and http://")


class Variable(Struct):
    name: str
    value: str = ""


class ExecPlugin(Struct, rename="camel"):
    command: str
    api_version: Literal["client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"]
    args: list[str] = []
    env: list[Variable] = []
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: Literal["Never", "IfAvailable", "Always"] = "IfAvailable"


class AuthProvider(Struct):
    name: str
    config: dict[str, Any] = {}

    def __post_init__(self) -> None:
        if self.name not in _AUTH_PROVIDERS:
            raise ValueError(f"{self.name!r} is not supported; use an exec plugin")


class UserEntry(Struct, rename="kebab", omit_defaults=True):
    token: str = ""
    token_file: str = field(default="", name="tokenFile")
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    username: str = ""
    password: str = ""
    auth_provider: AuthProvider | None = None
    exec: ExecPlugin | None = None
    as_user: str = field(default="", name="as")
    as_uid: str = ""
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str]] = {}

    def __post_init__(self) -> None:
        if not self.as_user and (self.as_uid or self.as_groups or self.as_user_extra):
            raise ValueError("as-uid, as-groups and as-user-extra need `as`, the user to impersonate")
        if not all(value.isprintable() for _, value in self.impersonation_headers()):
            raise ValueError("as, as-uid, as-groups or as-user-extra holds a line break or control character")
        if self.has_certificate and not (self.client_key or self.client_key_data):
            raise ValueError("client-certificate needs client-key or client-key-data")
        if self.exec and self.auth_provider:
            raise ValueError("exec and auth-provider exclude each other")

    @property
    def has_certificate(self) -> bool:
        return bool(self.client_certificate or self.client_certificate_data)

    def impersonation_headers(self) -> list[tuple[str, str]]:
        """A header is repeated for each of its values."""
        headers = [("Impersonate-User", self.as_user), ("Impersonate-Uid", self.as_uid)]
        return [
            *((name, value) for name, value in headers if value),
            *(("Impersonate-Group", group) for group in self.as_groups),
            *(
                (f"Impersonate-Extra-{quote(key, safe='')}", value)
                for key, values in self.as_user_extra.items()
                for value in values
            ),
        ]
