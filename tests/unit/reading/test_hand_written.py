"""A cluster as a person writes it gives the answers that its dump gives."""

from contextlib import suppress

from moorage.cluster.kinds import PODS
from moorage.cluster.quantity import thousandths
from moorage.features.registry import reduce_manifest
from tests import every_kind
from tests.world import World

RESOURCE_LISTS = ("requests", "limits", "allocatable", "capacity", "overhead", "minResources")


def with_bare_numbers(value, is_quantity=False):
    if isinstance(value, dict):
        return {
            key: with_bare_numbers(item, is_quantity or key in RESOURCE_LISTS) for key, item in value.items()
        }
    if isinstance(value, list):
        return [with_bare_numbers(item) for item in value]
    with suppress(ValueError):
        return thousandths(value) / 1000 if is_quantity and isinstance(value, str) else value
    return value


def without_uids(value):
    if isinstance(value, dict):
        return {
            key: without_uids(item) for key, item in value.items() if key not in ("uid", "resourceVersion")
        }
    return [without_uids(item) for item in value] if isinstance(value, list) else value


def answers(cluster):
    """Each pod is filtered in turn, so later ones meet the holds of earlier ones."""
    world = World(*cluster)
    waiting = [pod for pod in world.cluster.all(PODS).values() if pod.pending]
    return {pod.name: (set(world.filter(pod).nodes), dict(world.scores(pod))) for pod in waiting}


def test_quantities_as_bare_numbers():
    dump = every_kind.cluster()
    written = with_bare_numbers(dump)

    assert written != dump
    assert list(map(reduce_manifest, written)) == list(map(reduce_manifest, dump))


def test_no_uids():
    dump = every_kind.cluster()

    assert answers(without_uids(dump)) == answers(dump)
