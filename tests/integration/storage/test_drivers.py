"""CSI drivers' pools through the running services, where the watcher keeps each pool's history."""

import pytest

from moorage_cli.waiting import wait_until
from tests.running import run_on_files
from tests.unit.storage.builders import claim, lvm_node, node
from tests.unit.storage.layouts import (
    LONGHORN,
    LVM,
    STRICT_LOCAL,
    UNKNOWN,
    ZONE,
    asking,
    provisioned,
    published,
    zones,
)


@pytest.fixture(scope="module")
async def moorage(tmp_path_factory):
    async with run_on_files(tmp_path_factory.mktemp("drivers"), node("n1")) as running:
        yield running


async def load(moorage, *manifests, pools):
    await moorage.load(*manifests)

    async def are_recorded():
        return {key.decode() for key in await moorage.redis.hkeys("moorage:v1:baselines")} == pools

    await wait_until(are_recorded, f"the baselines {pools}", interval=0.02)
    await moorage.caught_up()


async def offered(moorage, pod, nodes=("n1",), query="?dryRun=true"):
    return (await moorage.ask(f"/scheduler/predicates{query}", {"Pod": pod, "NodeNames": nodes}))["NodeNames"]


async def test_volume_without_node_affinity_keeps_its_claims_charge(moorage):
    large, small = asking(("c", 31), name="large"), asking(("c", 30), name="small")
    cluster = [node("n1"), *published(LONGHORN, "c", 100, 100, **STRICT_LOCAL), *large, *small]
    for stage in ([claim("first", 70, "c", on="n1")], provisioned("first", 70, "c", LONGHORN, affinity=())):
        await load(moorage, *cluster, *stage, pools={f"n1/CSI/{LONGHORN}:v1"})
        assert [await offered(moorage, each[-1]) for each in (large, small)] == [[], ["n1"]]


async def test_lvmnode_shows_a_second_volume_group(moorage):
    pod = asking(("any", 40), ("any", 40))
    cluster = [node("n1"), *published(LVM, "any", 50, vgpattern="^data"), *pod]
    await load(moorage, *cluster, pools={f"n1/CSI/{LVM}:~^data"})
    assert await offered(moorage, pod[-1]) == []

    groups = {f"n1/CSI/{LVM}:data1", f"n1/CSI/{LVM}:data2"}
    await load(moorage, *cluster, lvm_node("n1", data1=50, data2=50), pools=groups)
    assert await offered(moorage, pod[-1]) == ["n1"]


async def test_zone_stays_closed_from_the_hold_to_the_volume(moorage):
    first, second = asking(("san", 80), name="first"), asking(("san", 80), name="second")
    cluster, pools = (
        [*zones(east=100, west=100), *second],
        {f"/CSI/san@{ZONE}={each}" for each in ("east", "west")},
    )
    await load(moorage, *cluster, *first, pools=pools)
    assert await offered(moorage, second[-1], ["n2", "n3"]) == ["n2", "n3"]

    assert await offered(moorage, first[-1], query="") == ["n1"]
    assert await offered(moorage, second[-1], ["n2", "n3"]) == ["n3"]

    for stage in (
        asking(("san", 80), name="first", on="n1"),
        provisioned("first-0", 80, "san", UNKNOWN, affinity=(ZONE, "east")),
    ):
        await load(moorage, *cluster, *stage, pools=pools)
        assert await offered(moorage, second[-1], ["n2", "n3"]) == ["n3"]
