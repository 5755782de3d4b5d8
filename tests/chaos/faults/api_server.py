"""Faults of the API server, and of the way to it."""

import asyncio
from contextlib import ExitStack, suppress

from aiohttp import web

from moorage.features.registry import crd_files
from moorage.kube.api import ApiError
from moorage.kube.manifests import read_manifests
from moorage_cli.waiting import wait_until
from tests.chaos.estate import SPARE_CRD
from tests.chaos.rig.api_proxy import is_watch
from tests.chaos.rig.services import LEADERS
from tests.unit.topology.builders import resource_topology

PODS = "/api/v1/pods"


async def restarted(trial):
    rig = trial.rig
    watched = rig.scheduler_proxy.watches()
    await trial.burst.begin()
    await rig.api_process.kill()
    await rig.api_process.start()
    await rig.api_process.wait_ready()

    async def is_back():  # That takes as long as client-go's backoff.
        return rig.scheduler_proxy.watches() >= watched

    await wait_until(is_back, "the scheduler to watch again")
    # No pod leaves. A ReplicaSet whose controller never sees a pod that it made waits five minutes for it.
    await trial.burst.second_wave()


async def watch_expired(trial):
    """Every watch misses the second wave, and then asks for a version that the server no longer has."""
    proxy, resume = (await trial.rig.leader("watcher")).proxy, asyncio.Event()
    before = proxy.statuses[410]

    async def too_late(request):
        if is_watch(request) and not resume.is_set():
            await resume.wait()
            return {"resourceVersion": "1"}
        return None

    await trial.burst.begin()
    with proxy.intercepting(too_late):
        proxy.cut_watches()
        await asyncio.gather(trial.go_on(), asyncio.sleep(1))
        resume.set()
    await _until_answered(410, proxy, before)


async def watch_hung(trial):
    """For good: only a new watch gets events."""
    proxy = (await trial.rig.leader("watcher")).proxy
    path = trial.random.choice([PODS, PODS, "/api/v1/persistentvolumeclaims", "/apis/apps/v1/replicasets"])

    async def hang():
        return proxy.hang(path)

    await trial.burst.begin()
    await wait_until(hang, f"a watch on {path}")
    await trial.go_on()


async def write_hung(trial):
    """The wakes for a raised limit are never answered."""
    proxy, struck = (await trial.rig.leader("controller")).proxy, asyncio.Event()

    async def swallow(request):
        if b"woken-at" in await request.read():
            struck.set()
            await asyncio.Future()

    async def was_struck():
        return struck.is_set()

    await trial.burst.begin()
    await trial.burst.second_wave()
    await trial.all_placed()
    with proxy.intercepting(swallow):
        await trial.raise_limits()
        await wait_until(was_struck, "the controller to wake a pod")
        await asyncio.sleep(1)  # One wake that got through would stir up every other pod.
    await trial.raise_limits()  # These wakes have to wait for the ones that hang.


async def throttled(trial):
    proxies = [service.proxy for service in trial.rig.replicas(*LEADERS)]
    leading = (await trial.rig.leader("watcher")).proxy
    before = leading.statuses[429]

    async def too_many(_):
        status = {"kind": "Status", "code": 429, "message": "Too many requests, please try again later."}
        return web.json_response(status, status=429, headers={"Retry-After": "1"})

    await trial.burst.begin()
    with ExitStack() as rules:
        for proxy in proxies:
            rules.enter_context(proxy.intercepting(too_many))
            proxy.cut_watches()
        await asyncio.gather(trial.go_on(), asyncio.sleep(trial.random.uniform(1, 4)))
        await _until_answered(429, leading, before)


async def token_rotated(trial):
    """New service-account tokens go into the kubeconfigs, and the old ones are revoked."""
    rig = trial.rig
    proxy = (await rig.leader("watcher")).proxy
    before, old = proxy.statuses[401], await rig.account.rotate()

    async def is_refused():  # The server remembers a good token for ten seconds.
        headers = {"Authorization": f"Bearer {old}"}
        async with rig.session.get("/api", headers=headers) as response:
            return response.status == 401

    await wait_until(is_refused, "the API server to refuse the old token", interval=0.25)
    await trial.burst.begin()
    proxy.cut_watches()
    await trial.go_on()
    await _until_answered(401, proxy, before)


async def crd_added_and_removed(trial):
    client, worker = trial.rig.client, trial.random.choice(trial.rig.replicas("filter"))
    crds = (crd for file in crd_files(upstream=True) for crd in read_manifests(file))
    await client.create(next(crd for crd in crds if crd["metadata"]["name"] == SPARE_CRD))

    async def create():
        with suppress(ApiError):  # Its kind is not served yet.
            return await client.create(resource_topology(8, 8, name="a-fast"))

    async def is_seen():
        return (await worker.records())["noderesourcetopologies"]

    await trial.burst.begin()
    await wait_until(create, "the API server to take a NodeResourceTopology")
    await wait_until(is_seen, f"{worker.name} to see the new kind")
    await client.delete("CustomResourceDefinition", SPARE_CRD)
    await trial.go_on()

    async def is_gone():
        with suppress(ApiError):
            return not await client.get("CustomResourceDefinition", SPARE_CRD)
        return True

    await wait_until(is_gone, "the CRD to go")


async def _until_answered(status, proxy, before):
    async def has_happened():
        return proxy.statuses[status] > before

    await wait_until(has_happened, f"Moorage to get a {status}")
