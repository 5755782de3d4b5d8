"""Writes down what this release stores: python -m tests.integration.compatibility.record NEW_DIRECTORY"""

import asyncio
import json
import os
import signal
import sys
import tempfile
from pathlib import Path

from redis.asyncio import Redis

from moorage.features.registry import KINDS
from moorage.store.client import PREFIX
from moorage_cli.waiting import wait_until
from tests import every_kind, volcano
from tests.running import run_on_files
from tests.unit.deploy.control_plane import ControlPlane, kubeadm_manifest

SCHEDULER_CONFIG = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration # Ours.\n"


async def record_redis(scratch):
    async with run_on_files(scratch, *every_kind.cluster(), config={"holds": {"ttl": "1h"}}) as moorage:
        *pods, member = every_kind.waiting_pods()
        for pod in pods:
            await moorage.ask("/scheduler/predicates", {"Pod": pod, "NodeNames": every_kind.NAMES})
        await moorage.ask("/apis/scheduling/default/persistentvolumeclaims/selected?nodeName=a1", {})
        job = volcano.job_info(volcano.pod_group("next", labels={volcano.USER: "ada"}))
        await moorage.ask("/jobEnqueueable", {"job": job})
        await moorage.ask("/predicate", {"task": volcano.task(member), "node": volcano.node_info("b1")})
        await moorage.ask("/allocateFunc", {"task": volcano.task(member, status=volcano.ALLOCATED, on="b1")})
        victim = next(each for each in every_kind.cluster() if each["metadata"]["name"] == "low-0")
        await moorage.ask(
            "/preemptable", {"evictor": volcano.task(member), "evictees": [volcano.task(victim)]}
        )
        async with Redis.from_url(moorage.stack.redis_url, decode_responses=True) as redis:

            async def has_decisions():
                return await redis.exists(f"{PREFIX}decisions")

            await wait_until(has_decisions, "the decisions to be written")
            os.kill(
                moorage.stack.children["watcher"].pid, signal.SIGSTOP
            )  # So that all keys are of one moment.
            readers = {"hash": redis.hgetall, "stream": redis.xrange, "string": redis.get}
            keys = {key: await readers[await redis.type(key)](key) for key in sorted(await redis.keys())}
            os.kill(moorage.stack.children["watcher"].pid, signal.SIGCONT)
    missing = [name for name in KINDS if PREFIX + name not in keys]
    assert not missing, missing
    lease = f"{PREFIX}leader:watcher"
    return keys | {lease: json.dumps(json.loads(keys[lease]) | {"host": "watcher-0"})}


async def record_installer(scratch):
    manifest = kubeadm_manifest(flags=["--config=/conf/own.yaml"], mounts={"/conf": "/etc/kubernetes/own"})
    node = ControlPlane(scratch, manifest, {"own/own.yaml": SCHEDULER_CONFIG})

    def files():
        return {str(path.relative_to(scratch)): data.decode() for path, data in node.tree().items() if data}

    before = files()
    await node.install()
    return {"before": before, "installed": files()}


async def main(directory):
    directory.mkdir()
    objects = ",\n".join(map(json.dumps, every_kind.cluster()))
    (directory / "cluster.json").write_text(f"[\n{objects}\n]\n")
    for name, record in (("redis", record_redis), ("installer", record_installer)):
        with tempfile.TemporaryDirectory() as scratch:
            (directory / f"{name}.json").write_text(json.dumps(await record(Path(scratch)), indent=1) + "\n")


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1])))
