"""Redis with a password, over TLS and behind real Sentinels."""

import os
from contextlib import AsyncExitStack, suppress

import pytest
import trustme

from moorage.errors import UserError
from moorage.store.client import Store, StoreError
from moorage.store.connection import PASSWORD, SENTINEL_PASSWORD, connect
from moorage_cli.ports import free_port
from moorage_cli.processes import Command, running
from moorage_cli.redis_server import find_redis
from moorage_cli.waiting import wait_until

SECRET = "p@ss/word:#1"


@pytest.fixture
async def start_redis(tmp_path):
    """Each server speaks only TLS, and wants a client certificate."""
    authority = trustme.CA()
    ca, pair = tmp_path / "ca.pem", tmp_path / "pair.pem"
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pair)
    async with AsyncExitStack() as cleanup:

        async def start(*lines, flags=()):
            port = free_port()
            (directory := tmp_path / str(port)).mkdir()
            common = [
                "bind 127.0.0.1",
                "port 0",
                f"tls-port {port}",
                "tls-replication yes",
                f"dir {directory}",
            ]
            files = [f"tls-cert-file {pair}", f"tls-key-file {pair}", f"tls-ca-cert-file {ca}"]
            (directory / "conf").write_text("\n".join([*common, *files, *lines]))
            arguments = [await find_redis(from_path=False), directory / "conf", *flags]
            command = Command("redis", arguments, {**os.environ, "LC_ALL": "C"}, directory / "log")
            return port, await cleanup.enter_async_context(running(command))

        start.query = f"?ssl_ca_certs={ca}&ssl_certfile={pair}"
        yield start


async def failure(store):
    try:
        await store.lease("test", "token", "take", 60)
    except StoreError as error:
        return str(error)
    return None


async def until_working(store):
    async def works():
        return not await failure(store)

    await wait_until(works, "a write to Redis")


async def test_tls_and_a_password_from_the_variable(start_redis, monkeypatch):
    port, _ = await start_redis(f'requirepass "{SECRET}"')
    url = f"rediss://127.0.0.1:{port}"
    monkeypatch.setenv(PASSWORD, SECRET)
    async with Store(url + start_redis.query) as store, Store(url) as distrustful:
        await until_working(store)
        assert "certificate verify failed" in await failure(distrustful)

    monkeypatch.setenv(PASSWORD, "not-the-password")
    async with Store(url + start_redis.query) as store:
        assert "invalid username-password" in await failure(store)


async def test_a_new_authority_is_trusted_without_a_restart(start_redis, tmp_path):
    port, _ = await start_redis()
    right = (tmp_path / "ca.pem").read_bytes()
    trustme.CA().cert_pem.write_to_path(trusted := tmp_path / "trusted.pem")

    async with Store(
        f"rediss://127.0.0.1:{port}{start_redis.query.replace('ca.pem', trusted.name)}"
    ) as store:

        async def is_distrusted():
            return "certificate verify failed" in await failure(store)

        await wait_until(is_distrusted, "Redis to listen")
        trusted.write_bytes(trusted.read_bytes() + right)

        assert await failure(store) is None


async def test_sentinel_leads_to_the_new_primary(start_redis, monkeypatch):
    guarded = [f'requirepass "{SECRET}"', f'masterauth "{SECRET}"', "repl-diskless-sync-delay 0"]
    first, primary = await start_redis(*guarded)
    second, _ = await start_redis(*guarded, f"replicaof 127.0.0.1 {first}")
    monkeypatch.setenv(PASSWORD, SECRET)
    async with (
        Store(url := f"rediss://127.0.0.1:{first}{start_redis.query}") as store,
        connect(url) as direct,
    ):
        await until_working(store)
        await wait_until(lambda: direct.wait(1, 100), "the replica to follow")
    watching = [
        f"monitor main 127.0.0.1 {first} 1",
        f'auth-pass main "{SECRET}"',
        "down-after-milliseconds main 1000",
        "failover-timeout main 2000",
    ]
    port, _ = await start_redis(
        "requirepass for-sentinels", *(f"sentinel {line}" for line in watching), flags=["--sentinel"]
    )
    url = f"rediss+sentinel://127.0.0.1:{free_port()},127.0.0.1:{port}/main/0{start_redis.query}"
    monkeypatch.setenv(SENTINEL_PASSWORD, "for-sentinels")

    async with Store(url) as store, connect(url) as redis:
        await until_working(store)

        async def knows_the_replica():
            replicas = await redis.connection_pool.sentinel_manager.sentinels[0].sentinel_slaves("main")
            return replicas and replicas[0]["master-link-status"] == "ok"

        await redis.ping()
        await wait_until(knows_the_replica, "Sentinel to find the replica")
        primary.kill()
        await primary.wait()
        cause = await failure(store)
        assert SECRET not in cause
        assert "for-sentinels" not in cause

        await until_working(store)
        assert (await redis.info("server"))["tcp_port"] == second


async def test_a_primary_that_was_replaced_while_it_runs_is_left(start_redis):
    """The old one never learns of it here, as behind a partition."""
    (old, _), (new, _) = await start_redis(), await start_redis()
    port, _ = await start_redis(f"sentinel monitor main 127.0.0.1 {old} 1", flags=["--sentinel"])
    async with (
        Store(f"rediss+sentinel://127.0.0.1:{port}/main{start_redis.query}") as store,
        connect(f"rediss://127.0.0.1:{port}{start_redis.query}") as sentinel,
    ):
        await until_working(store)
        await sentinel.execute_command("SENTINEL", "REMOVE", "main")
        await sentinel.execute_command("SENTINEL", "MONITOR", "main", "127.0.0.1", new, 1)

        async def has_lost_the_lease():
            with suppress(StoreError):
                return not await store.lease("test", "token", "renew", 60)

        await wait_until(has_lost_the_lease, "the store to use the new primary", timeout=30)


async def test_no_password_in_the_error_when_no_sentinel_answers(monkeypatch):
    monkeypatch.setenv(SENTINEL_PASSWORD, "hunter2")
    async with Store(f"redis+sentinel://:hunter2@127.0.0.1:{free_port()}/main") as store:
        cause = await failure(store)
    assert "main" in cause
    assert "hunter2" not in cause


@pytest.mark.parametrize(
    "url",
    [
        "redis+sentinel://:hunter2@a:26379",
        "redis+sentinel://:hunter2@a:port/main",
        "redis+sentinel://:hunter2@a,/main",
        "redis://:hunter2@a?ssl_ca_certs=/ca",
        "redis://a?hunter2=1",
        "hunter2",
    ],
)
def test_a_bad_url_is_refused_and_not_quoted(url):
    with pytest.raises(UserError, match="--redis-url") as refusal:
        Store(url)
    assert "hunter2" not in str(refusal.value)
