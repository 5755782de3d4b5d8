"""From a gRPC socket and a sysfs tree to the report."""

import msgspec
import pytest

from moorage.features.topology.keys import KATALYST
from moorage.features.topology.reading.node_report import reduce_node_report
from moorage_agent.kubelet_config import read_managers
from moorage_agent.pod_resources import RATE_LIMITED_TRIES, read_pod_resources
from moorage_agent.reading import Reading, validate
from moorage_agent.report import annotations_of, zones_of
from moorage_agent.settings import ReadingError
from moorage_agent.sysfs import read_numa_nodes
from tests.integration.topology.node import (
    GI,
    GPU,
    Kubelet,
    captured,
    field,
    replies,
    short_directory,
    write_captured_sysfs,
    write_sysfs,
)

MEMORY, PINNABLE_MEMORY = "24681188Ki", "23632612Ki"


@pytest.fixture
async def kubelet():
    with short_directory() as root:
        async with Kubelet(root, captured("static-pods")).serving() as kubelet:
            yield kubelet


async def read(kubelet, sysfs, answers):
    kubelet.replies = answers
    allocatable, listing = await read_pod_resources([kubelet.root / "absent.sock", kubelet.socket])
    consumers = {f"{namespace}/{name}/uid": held for (namespace, name), held in listing.items()}
    return Reading(read_numa_nodes(sysfs), allocatable, consumers, read_managers([kubelet.root], allocatable))


def numa_zones(reading, **zone_types):
    return {zone["name"]: zone for socket in zones_of(reading, zone_types) for zone in socket["children"]}


def allocations(zone):
    return {
        each["consumer"].split("/")[1].removesuffix("-kat-node"): each["requests"]
        for each in zone.get("allocations", ())
    }


STATIC = {"cpu": "1", "memory": PINNABLE_MEMORY}
CAPTURED = {
    "static-empty": (STATIC, {}, ("static", "Static", "0")),
    "static-pods": (
        STATIC | {GPU: "4"},
        {"burstable": {GPU: "1"}, "exclusive": {"cpu": "1", "memory": "128Mi", GPU: "1"}},
        ("static", "Static", "1"),
    ),
    "static-restarted": (STATIC, {"burstable": {GPU: "1"}}, ("static", "Static", "0")),
    "legacy-finished": (
        STATIC | {GPU: "4"},
        {"burstable": {GPU: "1"}, "finished": {"memory": "64Mi"}},
        ("static", "Static", "0"),
    ),
    "none-pods": ({"cpu": "2", "memory": MEMORY}, {}, ("none", "None", "0")),
}


@pytest.mark.parametrize("case", CAPTURED)
async def test_captured_replies(kubelet, tmp_path, case):
    allocatable, held, annotations = CAPTURED[case]

    reading = await read(kubelet, write_captured_sysfs(tmp_path), captured(case))

    validate(reading, ["cpu", "memory"])
    (zone,) = numa_zones(reading).values()
    assert zone["resources"] == {
        "allocatable": allocatable,
        "capacity": allocatable | {"cpu": "2", "memory": MEMORY},
    }
    assert allocations(zone) == held
    assert "children" not in zone
    names = ("overcommit_cpu_manager", "overcommit_memory_manager", "guaranteed_cpus")
    assert annotations_of(reading) == {
        **{KATALYST + name: value for name, value in zip(names, annotations, strict=True)},
        "moorage.dev/threads-per-core": "1",
        "moorage.dev/policy-options": None,
        "moorage.dev/checkpoints": None,
    }


async def test_mapped_device_gets_a_zone_of_its_own(kubelet, tmp_path):
    reading = await read(kubelet, write_captured_sysfs(tmp_path), captured("static-pods"))

    devices = numa_zones(reading, **{GPU: "GPU"})["0"]["children"]

    assert [(each["type"], each["name"], list(allocations(each))) for each in devices] == [
        ("GPU", "gpu-a", []),
        ("GPU", "gpu-b", ["burstable"]),
        ("GPU", "gpu-c", []),
        ("GPU", "gpu-two-numa", ["exclusive"]),
    ]
    assert devices[0]["resources"] == {"capacity": {GPU: "1"}, "allocatable": {GPU: "1"}}


async def test_two_sockets(kubelet, tmp_path):
    sysfs = write_sysfs(tmp_path, {0: (0, "0-3,8-11"), 1: (1, "4-7,12-15")}, huge_pages=4)
    offered = {
        "cpus": [cpu for cpu in range(16) if cpu not in (0, 8)],
        "memory": [
            ("memory", 11 * GI, [0]),
            ("memory", 12 * GI, [1]),
            ("hugepages-1Gi", 4 * GI, [0]),
            ("hugepages-1Gi", 4 * GI, [1]),
        ],
        "devices": [("far", [1]), ("both", [1]), ("both", [0]), ("anywhere", [])],
    }
    pods = {
        "split": [
            {"cpus": [1, 9], "memory": [("hugepages-1Gi", GI, [0])]},
            {"cpus": [2, 4], "devices": [("both", [0, 1])]},
        ],
        "wide": [{"memory": [("memory", 20 * GI, [0, 1])]}],
    }

    reading = await read(kubelet, sysfs, replies(offered, pods))

    zones = numa_zones(reading, **{GPU: "GPU"})
    assert [(each["type"], each["name"]) for each in zones_of(reading, {})] == [
        ("Socket", "0"),
        ("Socket", "1"),
    ]
    assert zones["0"]["resources"] == {
        "capacity": {"cpu": "8", "memory": "16Gi", "hugepages-1Gi": "4Gi", GPU: "1"},
        "allocatable": {"cpu": "6", "memory": "11Gi", "hugepages-1Gi": "4Gi", GPU: "1"},
    }
    assert zones["1"]["resources"]["allocatable"] == {
        "cpu": "8",
        "memory": "12Gi",
        "hugepages-1Gi": "4Gi",
        GPU: "2",
    }
    assert allocations(zones["0"]) == {
        "split": {"cpu": "3", "hugepages-1Gi": "1Gi", GPU: "1"},
        "wide": {"memory": "11Gi"},
    }
    assert allocations(zones["1"]) == {"split": {"cpu": "1", GPU: "1"}, "wide": {"memory": "12Gi"}}
    assert [[each["name"] for each in zone["children"]] for zone in zones.values()] == [["both"], ["far"]]
    assert annotations_of(reading)[KATALYST + "guaranteed_cpus"] == "4"


async def test_four_numa_nodes_reach_the_policy_in_order_with_their_distances(kubelet, tmp_path):
    sysfs = write_sysfs(tmp_path, {0: (0, "0-1"), 1: (0, "2-3"), 2: (1, "4-5"), 10: (1, "6-7")})

    tree = zones_of(await read(kubelet, sysfs, replies({"cpus": range(1, 8)})), {})

    assert [[zone["name"] for zone in socket["children"]] for socket in tree] == [["0", "1"], ["10", "2"]]
    report = reduce_node_report(
        msgspec.json.encode({"metadata": {"name": "n"}, "status": {"topologyZone": tree}})
    )
    assert [(zone.id, zone.allocatable["cpu"]) for zone in report.zones] == [
        (0, 1000),
        (1, 2000),
        (2, 2000),
        (10, 2000),
    ]
    assert report.zones[2].distances == {0: 32, 1: 32, 2: 10, 10: 12}


async def test_numa_node_without_cpus_is_reported_if_the_kubelet_offers_anything_in_it(kubelet, tmp_path):
    sysfs = write_sysfs(tmp_path, {0: (0, "0-3"), 1: (1, ""), 2: (1, "4-7"), 3: (1, "")})
    offered = {
        "cpus": range(8),
        "memory": [("memory", GI, [node]) for node in range(3)],
        "devices": [("near", [1])],
    }

    reading = await read(kubelet, sysfs, replies(offered))

    assert [[zone["name"] for zone in each["children"]] for each in zones_of(reading, {})] == [
        ["0"],
        ["1", "2"],
    ]
    assert numa_zones(reading)["1"]["resources"]["allocatable"] == {"cpu": "0", "memory": "1Gi", GPU: "1"}


async def test_fields_of_a_newer_kubelet_are_skipped(kubelet, tmp_path):
    sysfs, plain = write_captured_sysfs(tmp_path), captured("static-pods")
    newer = {method: reply + field(15, "news") + field(16, 7) for method, reply in plain.items()}

    assert await read(kubelet, sysfs, newer) == await read(kubelet, sysfs, plain)


@pytest.mark.parametrize(
    ("case", "state", "required", "missing"),
    [
        ("none-pods", ("cpu_manager_state", "static"), ["cpu", "memory"], "cpu"),
        ("none-pods", ("memory_manager_state", "Static"), ["cpu", "memory"], "memory"),
        ("static-restarted", ("cpu_manager_state", "static"), ["cpu", GPU], GPU),
    ],
)
async def test_validation_asks_for_what_the_kubelet_should_offer(
    kubelet, tmp_path, case, state, required, missing
):
    kubelet.checkpoint(*state)
    reading = await read(kubelet, write_captured_sysfs(tmp_path), captured(case))

    validate(reading, [])
    with pytest.raises(ReadingError, match=f"no allocatable {missing}"):
        validate(reading, required)


async def test_cpu_that_sysfs_lacks_is_an_error(kubelet, tmp_path):
    with pytest.raises(ReadingError, match="names CPU 2, which is in none"):
        validate(await read(kubelet, write_captured_sysfs(tmp_path), replies({"cpus": [1, 2]})), [])


async def test_rate_limit_is_waited_out_but_not_for_ever(kubelet):
    kubelet.refusals = 2
    assert (await read_pod_resources([kubelet.socket]))[0].cpus == {1}

    kubelet.refusals = RATE_LIMITED_TRIES
    with pytest.raises(ReadingError, match="List failed: RESOURCE_EXHAUSTED: rejected by rate limit"):
        await read_pod_resources([kubelet.socket])


async def test_garbled_reply_is_an_error(kubelet):
    kubelet.replies["List"] = kubelet.replies["List"][:-3]

    with pytest.raises(ReadingError, match="not those of the pod-resources API"):
        await read_pod_resources([kubelet.socket])


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("node/node0/cpulist", "3-1", "not a list such as 0-3,8"),
        ("node/node0/cpulist", "0-4000000000", "not a list"),
        ("node/node0/cpulist", "", "no NUMA node has a CPU"),
        ("node/node0/meminfo", "", "no MemTotal"),
        ("node/online", "0-1", "node1/cpulist: No such file"),
    ],
)
def test_broken_sysfs_is_named(tmp_path, file, content, cause):
    (write_captured_sysfs(tmp_path) / "devices/system" / file).write_text(content)

    with pytest.raises(ReadingError, match=cause):
        read_numa_nodes(tmp_path)
