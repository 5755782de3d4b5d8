"""Making Volcano's jobs, and waiting for what becomes of them."""

from moorage_cli.sandbox.nodes import made_up_node
from moorage_cli.waiting import wait_until
from tests.e2e.builders import GROUP, pod
from tests.e2e.volcano.scheduler import for_volcano
from tests.metrics import metric
from tests.volcano import GPU, MODEL, pod_group


async def add_job(site, name, *, members=1, gpus=1, declared=True, priority=None, **spec):
    made = pod_group(name, members=members, gpus=members * gpus if declared else None)
    if priority:
        made["spec"]["priorityClassName"] = spec["priorityClassName"] = priority
    pods = [for_volcano(pod(f"{name}-{n}", app=name, **spec), name, {GPU: str(gpus)}) for n in range(members)]
    await site.create(made, *pods)


async def add_gpu_nodes(site, gpus=4, **counts):
    names = [(f"{model}-{number}", model) for model, count in counts.items() for number in range(count)]
    await site.create(
        *(made_up_node(name, {MODEL: model, GROUP: model}, {GPU: str(gpus)}) for name, model in names)
    )


async def bound(site):
    pods = await site.client.list("Pod", site.namespace)
    running = [
        each
        for each in pods
        if "deletionTimestamp" not in each["metadata"] and each["status"]["phase"] != "Succeeded"
    ]
    return {
        each["metadata"]["name"]: each["spec"]["nodeName"] for each in running if "nodeName" in each["spec"]
    }


async def until_bound(site, count):
    async def has_enough():
        return found if len(found := await bound(site)) >= count else None

    return await wait_until(has_enough, f"{count} pods to be bound")


async def cycles_pass(sandbox, count=4):
    """Volcano ends a session once a cycle."""

    async def closed():
        url = sandbox.moorage.gateway_url
        return sum(await metric(url, "moorage_request_duration_seconds_count", route="/onSessionClose"))

    async def have_passed():
        return await closed() >= start + count

    start = await closed()
    await wait_until(have_passed, f"{count} of Volcano's cycles")


async def held_events(site):
    """The name of each job that a QueuePolicy has held, with the reason."""
    return {
        (each["involvedObject"]["name"], each["message"])
        for each in await site.client.list("Event", site.namespace)
        if each["reason"] == "HeldByQueuePolicy"
    }
