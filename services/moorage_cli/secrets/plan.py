"""The Secrets that a release wants. k8s/templates/secrets.yaml writes this into a ConfigMap."""

import msgspec


class Holder(msgspec.Struct, frozen=True):
    """A Secret with a certificate."""

    secret: str
    host: str = ""
    """The name of the server that shows it. A client has none."""


class Plan(msgspec.Struct, rename="camel", forbid_unknown_fields=True):
    labels: dict[str, str]
    """Those of the release's pods. The Secrets get them too."""
    days: int
    passwords: dict[str, list[str]]
    """The keys, by Secret."""
    authorities: list[list[Holder]]
    """For each authority, the certificates that it signs."""
    webhook_secret: str
    webhook_configurations: list[str]
    """These get the `ca.crt` of `webhook_secret` as their `caBundle`."""
    reading_once: list[str]
    """The components that do not notice when a mounted Secret changes."""
