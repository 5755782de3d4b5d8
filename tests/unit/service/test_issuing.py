"""Certificates are checked by real TLS handshakes, with OpenSSL's strict rules."""

import ssl
from contextlib import suppress

import pytest

from moorage.service.issuing import Authority

OURS, THEIRS = Authority.create("ours"), Authority.create("theirs")
NAMES = ["gateway.moorage.svc", "127.0.0.1", "::1"]
SERVER = OURS.issue("gateway", NAMES, server=True)
CLIENT = OURS.issue("scheduler", client=True)


def context(protocol, pair, file):
    file.write_bytes(pair.certificate + pair.key)
    made = ssl.SSLContext(protocol)
    made.load_cert_chain(file)
    made.load_verify_locations(cadata=OURS.certificate.decode())
    made.verify_mode = ssl.CERT_REQUIRED
    made.verify_flags |= ssl.VERIFY_X509_STRICT
    return made


def shake_hands(directory, *, server=SERVER, client=CLIENT, name="127.0.0.1"):
    """Return the subject of the client's certificate, as the server verified it."""
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    calling = context(ssl.PROTOCOL_TLS_CLIENT, client, directory / "client.pem")
    serving = context(ssl.PROTOCOL_TLS_SERVER, server, directory / "server.pem")
    ends = [calling.wrap_bio(down, up, server_hostname=name), serving.wrap_bio(up, down, server_side=True)]
    for end in ends * 2:
        with suppress(ssl.SSLWantReadError):
            end.do_handshake()
    return ends[1].getpeercert()["subject"]


@pytest.mark.parametrize("name", NAMES)
def test_server_is_trusted_at_each_of_its_names(tmp_path, name):
    assert shake_hands(tmp_path, name=name) == ((("commonName", "scheduler"),),)


REFUSED = {
    "another name": {"name": "127.0.0.2"},
    "a client of another authority": {"client": THEIRS.issue("scheduler", client=True)},
    "a server's certificate shown by a client": {"client": SERVER},
    "a client's certificate shown by a server": {"server": OURS.issue("scheduler", NAMES, client=True)},
}


@pytest.mark.parametrize("change", REFUSED.values(), ids=REFUSED.keys())
def test_handshake_fails(tmp_path, change):
    with pytest.raises(ssl.SSLCertVerificationError):
        shake_hands(tmp_path, **change)
