"""Puts the parts together."""

import asyncio
import base64
import json
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

import aiohttp

from moorage.framework.gates.registration import configuration
from moorage.protocol import GATE_ROUTE
from moorage_cli.sandbox.api_server import ApiServer, prepare_api_server
from moorage_cli.sandbox.client import Client, connect
from moorage_cli.sandbox.control_loops import run_controller_manager
from moorage_cli.sandbox.kubelets import run_kubelets
from moorage_cli.sandbox.provisioner import run_provisioner
from moorage_cli.sandbox.run import install_crds
from moorage_cli.sandbox.usage import MadeUpUsage, run_made_up_usage
from moorage_cli.sandbox.webhook import webhook_configuration
from moorage_cli.scheduler_config import DEFAULT_SCHEDULER
from moorage_cli.waiting import wait_until
from tests.chaos import estate
from tests.chaos.rig.account import Account
from tests.chaos.rig.api_proxy import ApiProxy
from tests.chaos.rig.balancer import Balancer
from tests.chaos.rig.process import Process
from tests.chaos.rig.redis_group import RedisGroup
from tests.chaos.rig.scheduler import kube_scheduler
from tests.chaos.rig.services import REGISTRATION, Service, agent, central_services, kubeconfig_of, webhook
from tests.integration.topology.node import Kubelet, captured, short_directory, write_captured_sysfs


@dataclass(frozen=True)
class Rig:
    server: ApiServer
    api_process: Process
    session: aiohttp.ClientSession
    client: Client
    """Both reach the API server directly."""
    account: Account
    redis: RedisGroup
    balancer: Balancer
    services: list[Service]
    scheduler: Process
    scheduler_proxy: ApiProxy
    usage: MadeUpUsage

    def replicas(self, *kinds):
        return [service for service in self.services if service.kind in kinds]

    async def lease(self, kind):
        """The token of whoever leads, or None."""
        return await self.redis.primary.ask("GET", f"moorage:v1:leader:{kind}")

    async def leader(self, kind, *, other_than=None):
        async def find():
            pid = json.loads(await self.lease(kind) or "{}").get("pid")
            return next(
                (each for each in self.replicas(kind) if each.pid == pid and each is not other_than), None
            )

        return await wait_until(find, f"a {kind} to lead")

    async def wait_ready(self):
        for process in (self.api_process, self.scheduler, *self.services):
            await process.wait_ready()


@asynccontextmanager
async def run_rig(directory):
    async with AsyncExitStack() as cleanup:
        start = cleanup.enter_async_context
        redis = await start(RedisGroup(directory).serving())
        server, command = await start(prepare_api_server(directory))
        api_process = await start(Process(command, server.is_ready))
        await api_process.wait_ready()
        session = await start(server.session())
        client = await start(connect(server))
        await install_crds(client)
        await estate.create(client)
        usage = await start(run_made_up_usage(server, client))
        usage.of_nodes = {name: {"cpu": cpus} for name, cpus in estate.LOADED_NODES.items()}
        usage.of_apps = {"encoder": {"cpu": "1700m"}}

        kubelet = await start(
            Kubelet(cleanup.enter_context(short_directory()), captured("static-empty")).serving()
        )
        hook, sysfs = webhook(server), write_captured_sysfs(directory / "sys")
        services = [
            *central_services(server, redis.url),
            hook,
            agent(server, estate.AGENT_NODE, kubelet, sysfs),
        ]
        ports = {kubeconfig_of(server, each.name): each.proxy.port for each in services if each.proxy}
        account = Account(server, client, ports)
        await account.create()
        for service in services:
            if service.proxy:
                await start(service.proxy.serving())
            await start(service)
        balancer = await start(Balancer().serving())
        balancer.endpoints.update(each.port for each in services if each.kind == "gateway")
        proxy = await start(ApiProxy(server).serving())
        scheduler = await start(await kube_scheduler(server, DEFAULT_SCHEDULER, proxy.port, balancer.url))
        await start(run_controller_manager(server))
        await start(run_kubelets(server))
        await start(run_provisioner(server, balancer.url))

        rig = Rig(
            server, api_process, session, client, account, redis, balancer, services, scheduler, proxy, usage
        )
        await hook.wait_ready()
        await client.create(webhook_configuration(hook.url, server.certificate.read_bytes()))
        authority = base64.b64encode(server.certificate.read_bytes()).decode()
        await client.create(
            configuration(REGISTRATION, {"url": hook.url + GATE_ROUTE, "caBundle": authority})
        )
        await asyncio.gather(rig.wait_ready(), estate.overcommit(client))
        yield rig
