"""Each cell of the table of outages in docs/gates.md, and a certificate's renewal."""

import asyncio
import base64
import os
import signal
from contextlib import contextmanager

import pytest

from moorage.framework.gates.registration import configuration_path
from moorage.kube.api import ApiError
from moorage.service.issuing import Authority
from moorage_cli.ports import LOOPBACK
from moorage_cli.stack.webhook import REGISTRATION
from moorage_cli.waiting import wait_until
from tests.admission_policy import denying
from tests.e2e.builders import condition, deployment, group, pod
from tests.e2e.gates.managed import run_managed
from tests.e2e.gates.steps import expect_event, expect_pins, gates_of, policy

KIND = "MutatingWebhookConfiguration"


@pytest.fixture(scope="module")
async def managed(tmp_path_factory):
    """A cluster of their own, since a busy machine can take a burst past so short a deadline."""
    async with run_managed(tmp_path_factory.mktemp("outages"), {"admission": {"deadline": "8s"}}) as started:
        yield started


@contextmanager
def paused(managed, name):
    pid = managed.moorage.children[name].pid
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


@pytest.fixture
async def two_policies(managed, site):
    await site.add_nodes(a=1)
    await site.add_policy(policy(group("a"), app="weighted"))
    await site.add_policy(policy(group("a", max=5), app="limited"))
    yield
    await managed.moorage.wait_ready(60)


@pytest.mark.usefixtures("two_policies")
async def test_without_redis_weights_are_released_at_the_deadline_and_limits_stay_gated(managed, site):
    with paused(managed, "redis"):
        await site.create(deployment(2, app="limited"))
        await expect_pins(site, {"gated": 2}, app="limited")
        await site.create(deployment(2, app="weighted"), deployment(1, app="other"))
        await site.expect("other", a=1)
        await expect_pins(site, {"gated": 2}, app="weighted")
        await site.expect("weighted", a=2)
        await expect_pins(site, {None: 2}, app="weighted")
        assert "Redis is unavailable" in await expect_event(site, "ReleasedUnpinned")
        await expect_pins(site, {"gated": 2}, app="limited")
    await expect_pins(site, {"a": 2}, app="limited")

    async def note():
        return condition((await site.get("SpreadPolicy", "weighted"))["status"], "Balanced")["message"]

    await site.eventually(
        note, "Every workload is at the ratio; pods that were not pinned, and count where they land: 2"
    )


@pytest.mark.usefixtures("two_policies")
async def test_without_the_webhook_weights_pass_and_limits_are_refused(managed, site):
    async def reason():
        return condition((await site.get("SpreadPolicy", "limited"))["status"], "Ready")["reason"]

    with paused(managed, "webhook"):
        creating = (
            site.client.create(pod(app, app=app), site.namespace) for app in ("weighted", "limited", "other")
        )
        weighted, limited, other = await asyncio.gather(*creating, return_exceptions=True)
        assert (gates_of(weighted), gates_of(other)) == ([], [])
        assert isinstance(limited, ApiError)
        assert "failed calling webhook" in str(limited)
        await site.eventually(reason, "NoWebhook", timeout=60)
    await site.eventually(reason, "Enforcing")


@pytest.mark.usefixtures("two_policies")
async def test_no_pod_is_refused_while_the_authority_and_the_certificate_are_replaced(managed, site):
    directory, path = managed.api_server.directory, f"/api/v1/namespaces/{site.namespace}/pods"
    authority = Authority.create("next")
    pair = authority.issue("webhook", [LOOPBACK], server=True)

    async def keep_creating():
        while True:
            made = await site.client.request(
                "POST", path, params={"dryRun": "All"}, json=pod("dry", app="limited")
            )
            assert gates_of(made)
            await asyncio.sleep(0.02)

    async def trust(bundle):
        encoded = base64.b64encode(bundle).decode()
        patch = {
            "webhooks": [{"name": "template.placement.moorage.dev", "clientConfig": {"caBundle": encoded}}]
        }
        headers = {"Content-Type": "application/strategic-merge-patch+json"}
        await site.client.request("PATCH", configuration_path(REGISTRATION), json=patch, headers=headers)

        async def bundles():
            return {
                each["clientConfig"]["caBundle"] for each in (await site.get(KIND, REGISTRATION))["webhooks"]
            }

        await site.eventually(bundles, {encoded})

    async def is_loaded():
        return "loaded a new certificate" in (directory / "webhook.log").read_text()

    async with asyncio.TaskGroup() as tasks:
        creating = tasks.create_task(keep_creating())
        old = (await site.get(KIND, REGISTRATION))["webhooks"][0]["clientConfig"]["caBundle"]
        await trust(base64.b64decode(old) + authority.certificate)
        (directory / "webhook.crt").write_bytes(pair.certificate)
        (directory / "webhook.key").write_bytes(pair.key)
        await wait_until(is_loaded, "the webhook to load its new certificate")
        await trust(authority.certificate)
        await site.create(deployment(2, app="limited"))
        await site.expect("limited", a=2)
        creating.cancel()


async def test_a_patch_that_is_always_refused_gets_an_event_and_then_the_deadline(site):
    await site.add_nodes(a=1)
    await site.add_policy(policy(group("a")))
    async with denying(site.client, "object.?spec.?affinity.hasValue()"):
        await site.create(pod("refused"))
        assert "moorage release" in await expect_event(site, "CannotPin")
        await site.expect(a=1)
    await expect_pins(site, {None: 1})
    await expect_event(site, "ReleasedUnpinned")
