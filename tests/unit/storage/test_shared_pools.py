"""A capacity that covers several nodes is one pool for all of them."""

from itertools import permutations

import pytest

from moorage.cluster.rejection import Unseen
from moorage.features.storage.grants import BASELINES
from moorage_cli.sandbox.storage import HOSTNAME
from tests.unit.storage.builders import capacity, claim, csi_driver, node, storage_class
from tests.unit.storage.cluster import StorageCluster
from tests.unit.storage.layouts import LONGHORN, UNKNOWN, ZONE, provisioned, zones

EAST, WEST = {"n1", "n2"}, {"n3", "n4"}


@pytest.fixture
def world():
    made = StorageCluster(*zones(east=100, west=100))
    made.tick()
    return made


def offers(world, of="san"):
    """The nodes that take 20Gi, and those that take 21Gi."""
    return [world.fits(world.asking(size, of=of)) for size in (20, 21)]


def test_hold_on_one_node_counts_in_its_whole_zone(world):
    assert world.filter(world.asking(80, of="san", name="first"), ["n1"]).nodes == {"n1"}
    assert offers(world) == [EAST | WEST, WEST]
    assert world.fits(world.asking(21, of="san"), ["n2"]) == set()


def test_hold_on_several_nodes_of_a_zone_counts_once(world):
    assert world.filter(world.asking(80, of="san", name="first")).nodes == EAST | WEST
    assert offers(world) == [EAST | WEST, set()]


def test_claim_of_a_bound_pod_counts_before_its_selected_node_shows(world):
    world.add(claim("c", 80, "san"))
    assert offers(world) == [EAST | WEST, EAST | WEST]
    world.pod("bound", "c", on="n1")
    assert offers(world) == [EAST | WEST, WEST]


def test_pod_is_not_blocked_by_its_own_claim(world):
    assert world.fits(world.asking(80, of="san", on="n1"), ["n1"]) == {"n1"}


@pytest.mark.parametrize("affinity", [(ZONE, "east"), (), None], ids=["zone", "none", "node"])
@pytest.mark.parametrize("order", list(permutations(range(3))), ids=str)
def test_volume_counts_once_until_the_zones_capacity_reflects_it(world, affinity, order):
    events = [*provisioned("c", 80, "san", UNKNOWN, affinity=affinity), capacity("east", 20, "san", key=ZONE)]
    for event in (claim("c", 80, "san", on="n1"), *(events[at] for at in order)):
        world.add(event)
        assert offers(world) == [EAST | WEST, WEST]
        world.tick()
        assert offers(world) == [EAST | WEST, WEST]


def written(free, at):
    made = capacity("east", free, "san", key=ZONE)
    made["metadata"]["managedFields"] = [{"time": at}]
    return made


def test_baseline_forgets_a_settled_volume_and_counts_its_expansion(world):
    bound, volume = provisioned("c", 50, "san", UNKNOWN, affinity=(ZONE, "east"))
    volume["metadata"]["creationTimestamp"] = "1970-01-01T00:16:40Z"  # The test's clock starts here.
    world.add(claim("next", 30, "san", on="n2"), bound, volume, written(100, "1970-01-01T00:16:40Z"))
    for seconds, free, tracked in ((1, 100, 1), (1000, 100, 1), (1, 50, 1), (1, 50, 0), (1, 50, 0)):
        world.add(written(free, "1970-01-01T00:16:41Z"))
        assert offers(world) == [EAST | WEST, WEST]
        world.tick(seconds)
        assert offers(world) == [EAST | WEST, WEST]
        assert len(world.cluster.all(BASELINES)[f"/CSI/san@{ZONE}=east"].volumes) == tracked

    world.add(claim("c", 65, "san", on="n1", bound=True))
    for _ in range(2):
        assert list(world.free().values()) == [5]
        world.tick()


def test_pool_is_waited_for_until_the_watcher_has_its_baseline():
    world = StorageCluster()
    world.tick()
    world.add(*zones(east=100))
    assert isinstance(world.rejection(world.asking(10, of="san")), Unseen)
    world.tick()
    assert world.fits(world.asking(10, of="san")) == EAST


TOPOLOGIES = {
    "every node": {},
    "a list of nodes": {"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": ["n1", "n2"]}]},
    "a label that exists": {"matchExpressions": [{"key": "example.com/host", "operator": "Exists"}]},
    "a hypervisor": {"matchLabels": {"example.com/host": "h1"}},
}


@pytest.mark.parametrize("topology", TOPOLOGIES.values(), ids=TOPOLOGIES.keys())
def test_any_topology_with_several_nodes_is_shared(topology):
    nodes = [node(name, **{"example.com/host": "h1"}) for name in EAST]
    world = StorageCluster(*nodes, capacity("all", 100, nodeTopology=topology))
    world.tick()
    world.add(claim("c", 80, "csi", on="n1"))
    assert offers(world, "csi") == [EAST, set()]


def test_node_that_joins_a_zone_sees_the_claims_of_the_first():
    world = StorageCluster(node("n1", **{ZONE: "east"}), capacity("east", 100, key=ZONE))
    world.add(claim("c", 80, "csi", on="n1"))
    assert offers(world, "csi") == [{"n1"}, set()]
    world.add(node("n2", **{ZONE: "east"}))
    assert offers(world, "csi") == [EAST, set()]


def test_longhorn_repeats_a_zones_capacity_for_each_node():
    def of_node(name):
        topology = {"matchLabels": {HOSTNAME: name, ZONE: "east"}}
        return capacity(name, 100, "zonal", nodeTopology=topology, maximumVolumeSize="100Gi")

    zonal = storage_class("zonal", LONGHORN, storageCapacityMode="zone")
    world = StorageCluster(*zones(), csi_driver(LONGHORN), zonal, *map(of_node, EAST))
    world.add(claim("c", 80, "zonal", on="n1"))
    assert offers(world, "zonal") == [EAST, set()]
