"""Decides what the Secrets of one authority hold next.

No authority's key is kept, so each renewal brings a new authority. That takes two steps, since a peer must
trust a certificate before it is shown one:

1. Every `ca.crt` gains the new authority. The new certificates wait in `next.crt` and `next.key`.
2. Some days later, they become `tls.crt` and `tls.key`.

Each step is decided from the Secrets alone, so a run that was cut short is completed by the next.
"""

from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import serialization

from moorage.service.issuing import Authority, issued_at, renewal_time
from moorage_cli.secrets.plan import Holder

Data = Mapping[str, bytes]
Group = Mapping[Holder, Data]

TRUST_PERIOD = timedelta(days=7)
"""Between the two steps, unless the certificates are short-lived."""


def renewed(group: Group, lifetime: timedelta, now: datetime) -> Group:
    """The group as it should be now. A Secret that does not exist has no data."""
    current, waiting = _usable(group, "tls", now), _usable(group, "next", now)
    if not current:
        return _issued({holder: {} for holder in group}, "tls", b"", lifetime)
    expiry = min(each.not_valid_after_utc for each in current)
    if waiting:
        staged = issued_at(waiting[0])
        wait = min(TRUST_PERIOD, (min(expiry, waiting[0].not_valid_after_utc) - staged) / 2)
        return group if now < staged + wait else {holder: _promoted(data) for holder, data in group.items()}
    # The second test lets a shorter lifetime take effect.
    if now < min(map(renewal_time, current)) and expiry < now + lifetime + timedelta(days=1):
        return group
    bundle = next(iter(group.values()))["ca.crt"]
    in_use = dict.fromkeys(issuer for each in current for issuer in _issuers(each, bundle))
    return _issued(
        group, "next", b"".join(each.public_bytes(serialization.Encoding.PEM) for each in in_use), lifetime
    )


def _issued(group: Group, stem: str, still_trusted: bytes, lifetime: timedelta) -> Group:
    authority, issued = Authority.create("moorage", lifetime), {}
    for holder, data in group.items():
        names = [holder.host] if holder.host else []
        pair = authority.issue(holder.secret, names, server=bool(names), client=not names)
        files = {f"{stem}.crt": pair.certificate, f"{stem}.key": pair.key}
        issued[holder] = {**data, **files, "ca.crt": still_trusted + authority.certificate}
    return issued


def _promoted(data: Data) -> Data:
    return {"ca.crt": data["ca.crt"], "tls.crt": data["next.crt"], "tls.key": data["next.key"]}


def _usable(group: Group, stem: str, now: datetime) -> list[x509.Certificate]:
    """Every holder's certificate, or none if one is missing, expired, or not trusted by all the others."""
    certificates = []
    for data in group.values():
        try:
            certificate = x509.load_pem_x509_certificate(data[f"{stem}.crt"])
            key = serialization.load_pem_private_key(data[f"{stem}.key"], None)
            is_trusted = all(_issuers(certificate, each["ca.crt"]) for each in group.values())
        except (KeyError, TypeError, ValueError):
            return []
        if (
            not is_trusted
            or key.public_key() != certificate.public_key()
            or certificate.not_valid_after_utc <= now
        ):
            return []
        certificates.append(certificate)
    return certificates


def _issuers(certificate: x509.Certificate, bundle: bytes) -> list[x509.Certificate]:
    found = []
    for authority in x509.load_pem_x509_certificates(bundle):
        with suppress(InvalidSignature, ValueError):
            certificate.verify_directly_issued_by(authority)
            found.append(authority)
    return found
