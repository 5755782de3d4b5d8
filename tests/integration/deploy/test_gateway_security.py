"""Who may call the gateway and the workers, and how both leave."""

import asyncio
import json
import os
import signal
import socket
import ssl
from types import SimpleNamespace

import aiohttp
import psutil
import pytest
import trustme
from redis.asyncio import Redis

from moorage.protocol import FILTER
from moorage_cli.errors import CommandError
from moorage_cli.installer.gateway import Gateway
from moorage_cli.ports import free_port
from moorage_cli.stack.plan import StackSettings
from moorage_cli.stack.run import run_stack
from moorage_cli.waiting import wait_until
from tests.e2e.builders import pod
from tests.e2e.commands import CHECKOUT, launch, offered_nodes
from tests.running import FIXTURES, write_cluster

PRIVATE = "tiger-lily"
WORKERS = ("filter", "prioritize", "queue-policy")
BODY = json.loads((CHECKOUT / "examples/filter.json").read_text())
CONTAINERS = [
    {"name": "a", "command": [PRIVATE], "args": [PRIVATE], "env": [{"name": "A", "value": PRIVATE}]}
]


@pytest.fixture(scope="module")
async def stack(tmp_path_factory):
    directory = tmp_path_factory.mktemp("secured")
    (directory / "config").write_text("holds: {settle: 0s}")
    private = pod("private", containers=CONTAINERS, initContainers=CONTAINERS)
    private["metadata"]["annotations"] = {"kubectl.kubernetes.io/last-applied-configuration": PRIVATE}
    settings = StackSettings(
        cluster=[CHECKOUT / "examples/cluster.yaml", write_cluster(directory, [private])],
        config=directory / "config",
        log_level="debug",
        log_directory=directory,
    )
    async with run_stack(settings) as stack:
        await stack.wait_ready(120)
        secret = stack.children["gateway"].command.environment["MOORAGE_SECRET"]
        flags = [f"--{kind}-url=dns+{stack.urls[kind].replace('127.0.0.1', 'localhost')}" for kind in WORKERS]
        yield SimpleNamespace(**vars(stack), directory=directory, secret=secret, worker_flags=flags)


async def call(method, url, tls=True, **options):
    """The status and the text. The status is 0 if there is no answer."""
    try:
        async with (
            aiohttp.ClientSession() as session,
            session.request(method, url, ssl=tls, **options) as answer,
        ):
            return answer.status, await answer.text()
    except aiohttp.ClientError as error:
        return 0, str(error)


async def until_readyz(url, status, text=""):
    async def matches():
        found, body = await call("GET", f"{url}/readyz")
        return found == status and text in body

    await wait_until(matches, f"{url} to answer {status} {text}")


async def test_a_worker_serves_only_who_has_the_secret(stack):
    url = stack.urls["filter"]
    for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer é"}):
        assert (await call("POST", url + FILTER, json={}, headers=headers))[0] == 401
    assert (await call("POST", url + FILTER, json={}, headers={"Authorization": f"Bearer {stack.secret}"}))[
        0
    ] == 400
    assert (await call("GET", f"{url}/readyz"))[0] == 200


async def test_a_gateway_without_the_secret_is_not_ready_and_says_why(stack, tmp_path):
    port = free_port()
    async with launch(tmp_path, "gateway", f"--port={port}", *stack.worker_flags):
        await until_readyz(f"http://127.0.0.1:{port}", 503, "MOORAGE_SECRET")


async def test_a_worker_off_loopback_needs_a_secret(tmp_path):
    # An address for documentation, which this machine does not have: nothing can come to listen.
    async with launch(
        tmp_path, "prioritize", "--host=192.0.2.7", f"--redis-url=unix://{tmp_path}/no"
    ) as worker:
        assert await worker.process.wait() == 2
    assert "MOORAGE_SECRET" in worker.output


async def test_nothing_private_is_in_redis_a_log_or_a_command_line(stack):
    body = BODY | {"Pod": BODY["Pod"] | {"spec": {"containers": CONTAINERS}}}
    assert (await call("POST", f"{stack.urls['gateway']}/scheduler/predicates", json=body))[0] == 200

    async with Redis.from_url(stack.redis_url) as redis:
        readers = {b"hash": redis.hgetall, b"string": redis.get, b"stream": redis.xrange}
        stored = {key: await readers[await redis.type(key)](key) for key in await redis.keys()}
    assert b"default/private" in stored[b"moorage:v1:pods"]
    assert stored[b"moorage:v1:holds"]
    logs = [file.read_text() for file in stack.directory.glob("*.log")]
    commands = [psutil.Process(child.pid).cmdline() for child in stack.children.values()]
    for private in (PRIVATE, stack.secret):
        assert private not in repr((stored, logs, commands))


async def test_only_clients_of_the_authority_are_served(stack, tmp_path):
    ours, theirs, port = trustme.CA(), trustme.CA(), free_port()
    ca, server, client = (tmp_path / name for name in ("ca", "server", "client"))
    ours.cert_pem.write_to_path(ca)
    ours.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(server)
    ours.issue_cert("scheduler").private_key_and_cert_chain_pem.write_to_path(client)
    (tmp_path / "secret").write_text(f"{stack.secret}\r\nthe-one-that-comes-next\r\n")
    flags = f"--tls-cert-file={server}", f"--tls-key-file={server}", f"--tls-client-ca-file={ca}"
    url = f"https://127.0.0.1:{port}"

    async def status(signer):
        context = ssl.create_default_context()
        ours.configure_trust(context)
        if signer:
            signer.issue_cert("scheduler").configure_cert(context)
        return (await call("POST", f"{url}/scheduler/predicates?dryRun=true", context, json=BODY))[0]

    async with launch(
        tmp_path, "gateway", f"--port={port}", "--secret-file=secret", *flags, *stack.worker_flags
    ):
        await Gateway(url, ca, client, client).wait_until_ready(60)
        assert [await status(signer) for signer in (ours, None, theirs)] == [200, 403, 0]
        with pytest.raises(CommandError, match="requires a client certificate"):
            await Gateway(url, ca).wait_until_ready(0)

        theirs.cert_pem.write_to_path(ca)

        async def has_changed_sides():
            return [await status(theirs), await status(ours)] == [200, 0]

        await wait_until(has_changed_sides, "the new authority to be read")


async def test_a_web_page_is_refused_everywhere(stack):
    page = {"Origin": "https://example.com", "Content-Type": "text/plain"}
    for route in ("/scheduler/predicates", "/prioritize", "/apis/scheduling/a/persistentvolumeclaims/b"):
        status, text = await call("POST", stack.urls["gateway"] + route, data=json.dumps(BODY), headers=page)
        assert (status, "Origin" in text) == (403, True)
    for url in stack.urls.values():
        assert (await call("GET", f"{url}/metrics", headers={"Origin": "null"}))[0] == 403


@pytest.mark.parametrize("route", ["/metrics", "/v1/summary"])
async def test_a_web_page_cannot_read_the_gateway_by_pointing_its_own_name_at_loopback(stack, route):
    url = stack.urls["gateway"] + route
    assert (await call("GET", url, headers={"Host": "example.com:8713"}))[0] == 403
    assert (await call("GET", url, headers={"Host": "localhost:8713"}))[0] == 200


async def test_each_caller_has_its_own_port_and_credentials(stack, tmp_path):
    authority, (main, volcano, driver, relay) = trustme.CA(), (free_port() for _ in range(4))
    ca, server, client = (tmp_path / name for name in ("ca", "server", "client"))
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert("gateway.example").private_key_and_cert_chain_pem.write_to_path(server)
    authority.issue_cert("scheduler").private_key_and_cert_chain_pem.write_to_path(client)
    secret, token = "for-volcano-alone", "for-prometheus-alone"
    gateway = launch(
        tmp_path,
        "gateway",
        *(f"--port={main}", f"--volcano-port={volcano}", f"--open-local-port={driver}"),
        *(f"--tls-cert-file={server}", f"--tls-key-file={server}", f"--tls-client-ca-file={ca}"),
        *stack.worker_flags,
        MOORAGE_SECRET=stack.secret,
        MOORAGE_VOLCANO_SECRET=secret,
        MOORAGE_METRICS_TOKEN=token,
    )
    (tmp_path / "relay").mkdir()
    relaying = launch(
        tmp_path / "relay",
        "gateway",
        *(f"--port={relay}", f"--upstream-url=https://127.0.0.1:{main}", f"--upstream-ca-file={ca}"),
        *(f"--upstream-cert-file={client}", f"--upstream-key-file={client}"),
        "--upstream-server-name=gateway.example",
    )
    predicate = (FIXTURES / "volcano-1.15/predicate.json").read_bytes()

    async def status(method, url, **options):
        return (await call(method, url, False, **options))[0]

    async with gateway, relaying:
        await until_readyz(f"http://127.0.0.1:{relay}", 200)
        assert await offered_nodes(f"http://127.0.0.1:{relay}") == ["spot-1", "spot-2"]

        metrics = f"https://127.0.0.1:{main}/metrics"
        assert await status("GET", metrics) == 401
        assert await status("GET", metrics, headers={"Authorization": f"Bearer {secret}"}) == 401
        assert await status("GET", metrics, headers={"Authorization": f"Bearer {token}"}) == 200
        assert await status("GET", f"https://127.0.0.1:{main}/v1/summary") == 403

        for user, expected in (("", 401), (f"volcano:{token}@", 401), (f"volcano:{secret}@", 200)):
            url = f"http://{user}127.0.0.1:{volcano}/predicate?dryRun=true"
            assert await status("POST", url, data=predicate) == expected
        # Volcano would copy the URL, with the secret, into the pod's condition on any other status.
        code, text = await call("POST", url, data=b"[]")
        assert (code, text.startswith("error: malformed request")) == (200, True)

        assert await status("GET", f"http://127.0.0.1:{driver}/version") == 200
        for place in (f"volcano:{secret}@127.0.0.1:{volcano}", f"127.0.0.1:{driver}"):
            assert await status("POST", f"http://{place}/scheduler/predicates", json=BODY) == 404
            assert await status("GET", f"http://{place}/metrics") == 404
        assert await status("POST", f"http://127.0.0.1:{driver}/predicate", data=predicate) == 404


async def test_volcanos_port_needs_a_secret(tmp_path):
    async with launch(tmp_path, "gateway", "--port=0", "--volcano-port=0") as gateway:
        assert await gateway.process.wait() == 2
    assert "MOORAGE_VOLCANO_SECRET" in gateway.output


async def test_a_draining_gateway_serves_on_and_sends_callers_away(stack, tmp_path):
    url = f"http://127.0.0.1:{(port := free_port())}"
    flags = f"--port={port}", "--drain=5m", *stack.worker_flags
    async with launch(tmp_path, "gateway", *flags, MOORAGE_SECRET=stack.secret) as gateway:
        await until_readyz(url, 200)
        os.kill(gateway.process.pid, signal.SIGTERM)
        await until_readyz(url, 503, "shutting down")

        assert await offered_nodes(url) == ["spot-1", "spot-2"]
        async with aiohttp.ClientSession() as session, session.get(f"{url}/version") as answer:
            assert answer.headers["Connection"] == "close"

        os.kill(gateway.process.pid, signal.SIGTERM)
        assert await asyncio.wait_for(gateway.process.wait(), 30) == 0


async def test_the_installer_pins_the_address_that_answers_and_not_one_that_dns_has_cached(
    stack, tmp_path, monkeypatch
):
    port, answers, real = free_port(), iter([None, "127.0.0.2"]), socket.getaddrinfo

    def getaddrinfo(_name, *arguments):
        if address := next(answers, "127.0.0.1"):
            return real(address, *arguments)
        raise socket.gaierror("no such name")

    async with launch(
        tmp_path, "gateway", f"--port={port}", *stack.worker_flags, MOORAGE_SECRET=stack.secret
    ):
        monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
        gateway = await Gateway(f"http://gateway.test:{port}").wait_until_ready(60, pin_address=True)

    assert gateway.url == f"http://127.0.0.1:{port}"
