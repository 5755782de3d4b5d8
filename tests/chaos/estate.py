"""The nodes and policies of every trial. Each limit is tighter than what the scheduler itself would allow."""

import time
from itertools import starmap

from moorage.features.queues.budgets.history import usage_name, usage_spec
from moorage.features.queues.budgets.periods import DAY_SECONDS, day_of
from moorage.features.queues.limits import queue_limits
from moorage.features.topology import keys
from moorage_cli.sandbox.nodes import made_up_node
from moorage_cli.sandbox.storage import report_volume_groups
from moorage_cli.waiting import wait_until
from tests.chaos.audit.load import OTHER_USE
from tests.e2e.builders import GROUP, five_three_two, group, manifest, pod, spread_policy
from tests.load import RACK, load_policy, rack_limit
from tests.queues import budget, selecting
from tests.unit.storage.builders import GI, storage_class
from tests.unit.topology.builders import config, cpus, report
from tests.volcano import GPU, MODEL, class_limit, pod_group, queue_policy
from tests.world import World

ROLE, DISK = "example.com/role", "example.com/disk"
AGENT_NODE = "reported"
SPARE_CRD = "noderesourcetopologies.topology.node.k8s.io"
"""Not installed, until a fault adds it."""
QUEUED_APPS = {"batch": "Scheduling", "queued": "Admission"}
JOBS = ("train-a", "train-b")
LOADED_NODES = {"loaded-1": 8, "loaded-2": 5}
"""Each has 16 CPUs, and uses so many beside its pods."""


def _loaded(name, cpus):
    made = made_up_node(name, {ROLE: "loaded"}, {"cpu": "16"})
    made["metadata"]["annotations"] = {OTHER_USE: str(cpus)}
    return made


NODES = {
    node["metadata"]["name"]: node
    for node in (
        *(
            made_up_node(
                f"{zone}-{disk}", {GROUP: zone, DISK: disk, ROLE: role, MODEL: "h100", RACK: zone}, {GPU: "8"}
            )
            for zone in "abc"
            for disk, role in (("fast", "general"), ("slow", "storage"))
        ),
        *(made_up_node(f"numa-{number}", {ROLE: "numa"}, {"cpu": "16"}) for number in (1, 2)),
        *(
            made_up_node(f"dense-{number}", {ROLE: "dense", keys.POOL: "dense"}, {"cpu": "8"})
            for number in (1, 2)
        ),
        *starmap(_loaded, LOADED_NODES.items()),
        *(made_up_node(name, {}, {"pods": "0"}) for name in (AGENT_NODE, "metered")),
    )
}


def _for_app(app, limit, **spec):
    return selecting({"per": "Queue", **limit}, name=app, podSelector={"matchLabels": {"app": app}}, **spec)


_SPENT = _for_app("spent", {"budget": budget(10)})
_METERED = _for_app("metered", {"budget": {"period": "Month", "hours": {"pods": "200m"}}})


def _spent_history():
    """Tomorrow's too, in case the month ends during the run."""
    (limit,) = queue_limits(World(_SPENT).cluster)
    days = {day_of(time.time() + seconds): {GPU: 10} for seconds in (0, DAY_SECONDS)}
    spec = usage_spec(limit, "spent", days, time.time())
    return manifest("moorage.dev/v1alpha1", "QueueUsage", usage_name(limit, "spent"), spec=spec)


def _adjustable(extra):
    return (
        spread_policy(group("a", max=3 + extra), group("b", max=3), group("c", max=2), app="web"),
        spread_policy(group("a", max=2), group("b", max=2 + extra), app="capped", enforceAt="Admission"),
        load_policy(app="encoder", nodes={ROLE: "loaded"}, cpu=65 + 10 * extra),
        rack_limit(1000 + 400 * extra, app="powered"),
        queue_policy(class_limit("h100", 2 + extra)),
        *(
            _for_app(app, {"resources": {GPU: 3 + extra}}, enforceAt=path)
            for app, path in QUEUED_APPS.items()
        ),
    )


_RULE = {"podSelector": {"matchLabels": {"app": "api"}}, "require": f'node.labels["{DISK}"] == "fast"'}
_POLICIES = (
    five_three_two(app="api"),
    five_three_two(app="gated", enforceAt="Admission"),
    *_adjustable(0),
    _SPENT,
    _METERED,
    manifest("moorage.dev/v1alpha1", "PlacementRule", "api", spec=_RULE),
    *(pod_group(name, gpus=None) for name in JOBS),
    storage_class("lvm", volumeType="LVM"),
    storage_class("named", volumeType="LVM", vgName="a"),
)


def _with_role(role):
    return [name for name, node in NODES.items() if node["metadata"]["labels"].get(ROLE) == role]


async def create(client):
    await client.create_all(
        [*NODES.values(), *_POLICIES, _spent_history(), manifest("v1", "Namespace", "metered")]
    )
    await client.create(
        pod("metered", app="metered", nodeName="metered"), "metered"
    )  # It outlasts every trial.
    await client.delete("CustomResourceDefinition", SPARE_CRD)
    for node in _with_role("storage"):
        await report_volume_groups(client, node, {"a": 100 * GI})
    for made in (
        *(report(*cpus(8, 8), name=node) for node in _with_role("numa")),
        *(report(name=node, policy="None", overcommit_cpu_manager="static") for node in _with_role("dense")),
    ):
        await client.create(made)
        await client.patch(made["kind"], f"{made['metadata']['name']}/status", {"status": made["status"]})


async def set_limits(client, extra):
    """Allow so many more pods than at the start, under each limit that a policy sets."""
    for policy in _adjustable(extra):
        await client.patch(policy["kind"], policy["metadata"]["name"], {"spec": policy["spec"]})


async def overcommit(client):
    """Needs the controller and the webhook."""
    await client.create(config("dense", cpu=2))

    async def are_doubled():
        nodes = await client.list("Node", labels=f"{ROLE}=dense")
        return all(node["status"]["allocatable"]["cpu"] == "16" for node in nodes)

    await wait_until(are_doubled, "the dense nodes to show twice their CPUs")
