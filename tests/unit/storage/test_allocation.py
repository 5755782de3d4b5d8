"""Whatever the filter accepts, allocation can then place."""

import json
from collections import Counter
from itertools import product

import pytest
from hypothesis import event, given, settings
from hypothesis import strategies as st

from moorage.cluster.rejection import Unseen
from moorage.features.storage.allocation import NoSpace
from tests.unit.storage.builders import claim, inline, report, volume
from tests.unit.storage.cluster import StorageCluster

sizes = st.integers(1, 6).map(lambda tens: 10 * tens)
volumes = st.tuples(st.sampled_from(["lvm"] * 6 + ["named", "inline", "ssd", "mount"]), sizes)
groups = st.lists(st.integers(4, 14).map(lambda tens: 10 * tens), min_size=1, max_size=3)
units = st.lists(sizes, max_size=3)
strategies = st.sampled_from(["binpack", "spread"])


def life_of_pod(world, name, wanted, taken):
    """Yields between the steps, so that other pods' steps can come between them."""
    claims = {f"{name}-{at}": (size, of) for at, (of, size) in enumerate(wanted) if of != "inline"}
    inlines = [size for of, size in wanted if of == "inline"]
    world.add(*(claim(each, *fields) for each, fields in claims.items()))
    record = world.pod(name, *claims, *map(inline, inlines))
    if not world.filter(record, ["n1"]).nodes:
        return
    event("a pod was accepted beside another" if world.attempt(record).holds else "a pod was accepted")
    for each, fields in claims.items():
        yield
        world.add(claim(each, *fields, on="n1"))
    for each, (size, of) in claims.items():
        yield
        pool = "a" if of == "named" else world.allocate(each)  # The driver does not ask about a named group.
        assert isinstance(pool, str), pool
        taken.append((pool, size))
        yield
        assert of == "named" or world.allocate(each) == pool
        kind = {"ssd": "Device", "mount": "MountPoint"}.get(of, "LVM")
        attributes = {"volumeType": kind, "vgName" if kind == "LVM" else kind: pool}
        world.add(volume(each, size, attributes=attributes), claim(each, size, of, on="n1", bound=True))
        world.tick()
    yield
    taken.extend(("a", size) for size in inlines)
    world.bind(record)


@settings(deadline=None, max_examples=400)
@given(
    groups,
    units,
    units,
    strategies,
    st.lists(st.lists(volumes, min_size=1, max_size=3), min_size=2, max_size=6),
    st.data(),
)
def test_every_accepted_pod_is_allocated_and_nothing_is_overfilled(groups, ssd, mounts, strategy, pods, data):
    capacity = dict(zip("abc", groups, strict=False))
    world, taken = StorageCluster(report("n1", ssd=ssd, mounts=mounts, **capacity), strategy=strategy), []
    lives = [life_of_pod(world, f"p{number}", wanted, taken) for number, wanted in enumerate(pods)]
    while lives:
        life = lives[data.draw(st.integers(0, len(lives) - 1))]
        if next(life, "over"):
            lives.remove(life)
    whole = {f"/dev/ssd{at}": size for at, size in enumerate(ssd)}
    whole |= {f"/mnt/{at}": size for at, size in enumerate(mounts)}
    for name, size in (capacity | whole).items():
        assert sum(each for pool, each in taken if pool == name) <= size
    assert all(count == 1 for pool, count in Counter(pool for pool, _ in taken).items() if pool in whole)


@settings(deadline=None, max_examples=200)
@given(groups, st.lists(sizes, min_size=1, max_size=6), strategies)
def test_filter_accepts_exactly_what_can_be_packed(groups, wanted, strategy):
    def fits(choice):
        return all(
            sum(size for size, at in zip(wanted, choice, strict=True) if at == group) <= space
            for group, space in enumerate(groups)
        )

    world = StorageCluster(report("n1", **dict(zip("abc", groups, strict=False))), strategy=strategy)
    possible = any(map(fits, product(range(len(groups)), repeat=len(wanted))))
    assert bool(world.fits(world.asking(*wanted))) == possible


@pytest.mark.parametrize("second_is", ["held", "selected"])
def test_allocation_leaves_room_for_a_pod_that_was_let_in_after_it(second_is):
    """Alone, the first claim would take the emptier group, which is the only one that holds the second."""
    world = StorageCluster(report("n1", a=100, b=50), strategy="spread")
    world.asking(40, name="first", on="n1")
    assert world.filter(world.asking(90, name="second", on="n1" if second_is == "selected" else "")).nodes
    assert world.allocate("first-0") == "b"


def test_on_an_overbooked_node_the_first_to_ask_is_served():
    world = StorageCluster(report("n1", a=100))
    world.asking(60, name="first", on="n1")
    world.asking(60, name="second", on="n1")
    assert world.allocate("second-0") == "a"
    assert isinstance(world.allocate("first-0"), NoSpace)


def recorded(pool, uid="c", node="n1"):
    return {"moorage.dev/allocation": json.dumps({"uid": uid, "node": node, "pool": pool})}


RECORDS = {
    "its own": (recorded("/dev/ssd2"), "/dev/ssd2"),
    "a device that is taken": (recorded("/dev/ssd0"), "/dev/ssd1"),
    "a device that is not usable": (recorded("/dev/under"), "/dev/ssd1"),
    "other media": (recorded("/dev/hdd0"), "/dev/ssd1"),
    "copied from another claim": (recorded("/dev/ssd2", uid="other"), "/dev/ssd1"),
    "from an earlier node": (recorded("/dev/ssd2", node="n2"), "/dev/ssd1"),
    "unreadable": ({"moorage.dev/allocation": "{"}, "/dev/ssd1"),
}


@pytest.mark.parametrize(("annotations", "expected"), RECORDS.values(), ids=RECORDS.keys())
def test_record_on_a_claim_is_honoured_only_if_it_could_be_true(annotations, expected):
    old = volume("old", 10, attributes={"volumeType": "Device", "Device": "/dev/ssd0"})
    world = StorageCluster(
        report("n1", ssd=[10, 20, 30], hdd=[10]), old, claim("c", 10, "ssd", on="n1", annotations=annotations)
    )
    world.pod("new", "c")
    assert world.allocate("c") == expected


REFUSALS = {
    "unknown claim": ("absent", "n1", "not seen the claim", True),
    "unknown node": ("c", "n9", "not seen the node", True),
    "another node": ("c", "n2", "selected node is not that node", True),
    "no pod": ("unused", "n1", "a pod that uses the claim", True),
    "bound": ("bound", "n1", "not Pending", False),
    "another driver's": ("foreign", "n1", "takes no space from open-local", False),
    "no report": ("far", "n2", "no NodeLocalStorage", False),
}


@pytest.mark.parametrize(("name", "on", "reason", "waits"), REFUSALS.values(), ids=REFUSALS.keys())
def test_refusal_that_is_not_for_lack_of_space(name, on, reason, waits):
    world = StorageCluster(
        report("n1", a=100), claim("c", 1, on="n1"), claim("unused", 1, on="n1"), claim("far", 1, on="n2")
    )
    world.add(claim("bound", 1, on="n1", bound=True), volume("bound", 1), claim("foreign", 1, "csi", on="n1"))
    world.pod("far", "far")
    refusal = world.allocate(name, on)
    assert reason in refusal.reason
    assert (isinstance(refusal, NoSpace), isinstance(refusal, Unseen)) == (False, waits)
