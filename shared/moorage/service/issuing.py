"""Makes a certificate authority, and the server and client certificates that it signs."""

import ipaddress
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Self

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

LIFETIME = timedelta(days=3650)
# A certificate is valid from slightly in the past, so that a peer whose clock is behind accepts it.
_CLOCK_SKEW = timedelta(hours=1)


@dataclass(frozen=True)
class KeyPair:
    """A certificate and its unencrypted private key, both as PEM."""

    certificate: bytes
    key: bytes = field(repr=False)


class Authority:
    """A self-signed certificate authority. Its key stays in memory, so nobody can sign with it later."""

    def __init__(self, certificate: x509.Certificate, key: ec.EllipticCurvePrivateKey) -> None:
        self._certificate = certificate
        self._key = key

    @classmethod
    def create(cls, common_name: str, lifetime: timedelta = LIFETIME) -> Self:
        key = ec.generate_private_key(ec.SECP256R1())
        certificate = (
            _builder(common_name, key, datetime.now(UTC) + lifetime, is_authority=True)
            .issuer_name(_subject(common_name))
            .sign(key, hashes.SHA256())
        )
        return cls(certificate, key)

    @property
    def certificate(self) -> bytes:
        """The PEM certificate that peers must trust, as in `ca.crt` or a webhook's `caBundle`."""
        return self._certificate.public_bytes(serialization.Encoding.PEM)

    def issue(
        self, common_name: str, names: Sequence[str] = (), *, server: bool = False, client: bool = False
    ) -> KeyPair:
        """Sign a certificate for server use, client use or both. It expires with the authority.

        `names` are the DNS names and IP addresses at which clients reach a server.
        """
        purposes = {ExtendedKeyUsageOID.SERVER_AUTH: server, ExtendedKeyUsageOID.CLIENT_AUTH: client}
        if not (server or client):
            raise ValueError("a certificate must be for a server, a client or both")
        if server and not names:
            raise ValueError("a server's certificate needs a DNS name or an IP address")
        key = ec.generate_private_key(ec.SECP256R1())
        usage = x509.ExtendedKeyUsage([purpose for purpose, wanted in purposes.items() if wanted])
        signer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())
        builder = (
            _builder(common_name, key, self._certificate.not_valid_after_utc, is_authority=False)
            .issuer_name(self._certificate.subject)
            .add_extension(usage, critical=False)
            .add_extension(signer, critical=False)
        )
        if names:
            builder = builder.add_extension(x509.SubjectAlternativeName(map(_address, names)), critical=False)
        pem = serialization.Encoding.PEM
        return KeyPair(
            builder.sign(self._key, hashes.SHA256()).public_bytes(pem),
            key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()),
        )


def renewal_time(certificate: x509.Certificate) -> datetime:
    """Two thirds into its life, as in cert-manager."""
    return certificate.not_valid_after_utc - (certificate.not_valid_after_utc - issued_at(certificate)) / 3


def issued_at(certificate: x509.Certificate) -> datetime:
    return certificate.not_valid_before_utc + _CLOCK_SKEW


def _builder(
    common_name: str, key: ec.EllipticCurvePrivateKey, expiry: datetime, *, is_authority: bool
) -> x509.CertificateBuilder:
    # Since Python 3.13, `ssl` refuses a chain that lacks the key usage or the key identifiers.
    usage = x509.KeyUsage(
        digital_signature=True,
        key_cert_sign=is_authority,
        crl_sign=is_authority,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
    return (
        x509.CertificateBuilder()
        .subject_name(_subject(common_name))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(datetime.now(UTC) - _CLOCK_SKEW)
        .not_valid_after(expiry)
        .add_extension(x509.BasicConstraints(is_authority, 0 if is_authority else None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _subject(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _address(name: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name)
