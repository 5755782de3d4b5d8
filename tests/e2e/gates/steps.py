from collections import Counter

from moorage.cluster.pod import GATE
from tests.e2e import builders

AT_ADMISSION = {"enforceAt": "Admission"}
SPOT = {"key": "spot", "effect": "NoSchedule"}


def policy(*groups, **spec):
    return builders.spread_policy(*groups, **AT_ADMISSION, **spec)


def cluster_policy(*groups, name="fleet", **spec):
    spec = {"podSelector": {}, "groups": list(groups), **spec}
    return builders.manifest("moorage.dev/v1alpha1", "ClusterSpreadPolicy", name, spec=spec)


def gates_of(pod):
    return [gate["name"] for gate in pod["spec"].get("schedulingGates", ())]


def pin_of(pod):
    return (
        "gated" if GATE in gates_of(pod) else pod["metadata"].get("annotations", {}).get("moorage.dev/group")
    )


async def expect_pins(site, expected, app="web", timeout=30):
    """`expected` has "gated" for pods with Moorage's gate, and None for those that are not pinned."""

    async def pins():
        return dict(Counter(map(pin_of, site.history.active(app))))

    await site.eventually(pins, expected, timeout)


async def expect_event(site, reason):
    """Returns its message."""

    async def messages():
        return [
            each["message"]
            for each in await site.client.list("Event", site.namespace)
            if each["reason"] == reason
        ]

    async def exists():
        return bool(await messages())

    await site.eventually(exists, True)
    return (await messages())[0]
