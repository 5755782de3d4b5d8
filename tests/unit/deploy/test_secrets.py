"""When the chart's certificates are renewed, and which pods are then restarted."""

import ssl
from datetime import UTC, datetime, timedelta

import pytest

from moorage_cli.secrets.certificates import renewed
from moorage_cli.secrets.plan import Holder
from moorage_cli.secrets.restarts import COMPONENT, is_outdated

SERVER, CLIENT = Holder("server", "gateway.ours.svc"), Holder("client")
YEAR = timedelta(days=365)


def after(group, days, lifetime=YEAR):
    return renewed(group, lifetime, datetime.now(UTC) + timedelta(days=days))


@pytest.fixture
def first():
    return after({SERVER: {}, CLIENT: {}}, 0)


def shake_hands(directory, server, client):
    """Raises SSLError unless each side accepts the other."""
    contexts = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for context, data in zip(contexts, (server, client), strict=True):
        (directory / "pair").write_bytes(data["tls.crt"] + data["tls.key"])
        context.load_cert_chain(directory / "pair")
        context.load_verify_locations(cadata=data["ca.crt"].decode())
        context.verify_mode = ssl.CERT_REQUIRED
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    ends = contexts[1].wrap_bio(down, up, server_hostname=SERVER.host), contexts[0].wrap_bio(up, down, True)
    for end in ends:
        with pytest.raises(ssl.SSLWantReadError):
            end.do_handshake()
    for end in ends:
        end.do_handshake()


def test_a_peer_that_is_one_step_behind_still_connects(first, tmp_path):
    assert after(first, 243) == first
    staged = after(first, 244)
    assert after(staged, 6) == staged
    done = after(staged, 8)
    assert after(done, 8) == done

    assert staged[SERVER]["tls.crt"] == first[SERVER]["tls.crt"] != done[SERVER]["tls.crt"]
    assert done[CLIENT].keys() == {"ca.crt", "tls.crt", "tls.key"}
    for older, newer in ((first, staged), (staged, done)):
        shake_hands(tmp_path, older[SERVER], newer[CLIENT])
        shake_hands(tmp_path, newer[SERVER], older[CLIENT])
    with pytest.raises(ssl.SSLCertVerificationError):
        shake_hands(tmp_path, done[SERVER], first[CLIENT])
    assert after(done, 244)[SERVER]["ca.crt"].count(b"BEGIN") == 2


def test_a_shorter_lifetime_takes_effect_before_the_new_certificates_expire(first):
    short = timedelta(days=2)
    staged = after(first, 0, short)

    assert after(staged, 1.1, short)[SERVER]["tls.crt"] == staged[SERVER]["next.crt"]


@pytest.mark.parametrize("step", ["staging", "switching"])
def test_a_step_that_reached_only_one_secret_keeps_both_in_use(first, tmp_path, step):
    staged = after(first, 244)
    before, later = (first, staged) if step == "staging" else (staged, after(staged, 8))
    halfway = {SERVER: later[SERVER], CLIENT: before[CLIENT]}

    mended = after(halfway, 245)

    assert [each["tls.crt"] for each in mended.values()] == [each["tls.crt"] for each in halfway.values()]
    assert all("next.crt" in each for each in mended.values())
    shake_hands(tmp_path, mended[SERVER], halfway[CLIENT])


DAMAGE = {
    "deleted": lambda _: {},
    "not PEM": lambda data: data | {"tls.crt": b"\xff"},
    "another's key": lambda data: data | {"tls.key": after({CLIENT: {}}, 0)[CLIENT]["tls.key"]},
    "another authority": lambda _: after({CLIENT: {}}, 0)[CLIENT],
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_secret_that_cannot_work_is_replaced_with_its_peer(first, tmp_path, damage):
    mended = after(first | {CLIENT: damage(first[CLIENT])}, 0)

    shake_hands(tmp_path, mended[SERVER], mended[CLIENT])


def test_expired_certificates_are_replaced_at_once(first):
    assert after(first, 366)[SERVER]["tls.crt"] != first[SERVER]["tls.crt"]


def pod(component, started):
    variable = {"name": "A", "valueFrom": {"secretKeyRef": {"name": "password"}}}
    state = {"running": {"startedAt": f"1970-01-01T00:00:{started}Z"}} if started else {"waiting": {}}
    return {
        "metadata": {"labels": {COMPONENT: component}},
        "spec": {"containers": [{"env": [variable]}], "volumes": [{"secret": {"secretName": "tls"}}]},
        "status": {"containerStatuses": [{"state": state}]},
    }


RESTARTS = {
    "a variable has changed": (pod("gateway", 10), "password", True),
    "a file that it follows has": (pod("gateway", 10), "tls", False),
    "a file that it read once has": (pod("redis", 10), "tls", True),
    "it started in that second": (pod("redis", 20), "tls", False),
    "it waits for the Secret": (pod("redis", None), "password", False),
}


@pytest.mark.parametrize(("given", "changed", "expected"), RESTARTS.values(), ids=RESTARTS)
def test_which_pods_are_restarted(given, changed, expected):
    assert is_outdated(given, {changed: 20}, ["redis"]) == expected
