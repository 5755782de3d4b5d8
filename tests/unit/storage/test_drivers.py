"""What fits on a node under each driver. Each layout lists volumes that fit together and some that do not."""

import pytest

from moorage.features.registry import reduce_manifest
from tests.unit.storage.builders import lvm_node, report, storage_class
from tests.unit.storage.cluster import StorageCluster
from tests.unit.storage.layouts import (
    LONGHORN,
    LVM,
    STRICT_LOCAL,
    TOPOLVM,
    UNKNOWN,
    ZFS,
    asking,
    published,
    topolvm,
)


def thick_and_thin(thick, thin, key="thinProvision"):
    return [
        *published(LVM, "thick", thick, volgroup="data"),
        *published(LVM, "thin", thin, volgroup="data", **{key: "yes"}),
    ]


def of(name, *sizes):
    return [(name, size) for size in sizes]


# Each is the node's storage, the pods that fit, and the pods that do not.
LAYOUTS = {
    "a thin pool fills its volume group": (
        thick_and_thin(0, 80),
        [of("thin", 10), of("thin", 40, 40)],
        [of("thick", 1), of("thin", 40, 41)],
    ),
    "a thin pool is fuller than its volume group": (
        thick_and_thin(80, 5, "THINPROVISION"),
        [[("thick", 80), ("thin", 5)]],
        [of("thin", 6)],
    ),
    "the LVMNode shows the thin pool": (
        [*thick_and_thin(50, 50), lvm_node("n1", data=50, thin={"data": 50})],
        [[("thick", 50), ("thin", 50)]],
        [of("thin", 30, 30)],
    ),
    "the LVMNode hides the thin pool": (
        [*thick_and_thin(0, 80), lvm_node("n1", data=0)],
        [of("thin", 80)],
        [],
    ),
    "no thin pool exists yet": (
        thick_and_thin(100, 100),
        [[("thick", 60), ("thin", 40)]],
        [[("thick", 60), ("thin", 60)]],
    ),
    "no thin pool exists yet, by the LVMNode": (
        [*thick_and_thin(100, 100), lvm_node("n1", data=100)],
        [[("thick", 60), ("thin", 40)]],
        [[("thick", 60), ("thin", 60)]],
    ),
    "a pattern matches two of three volume groups": (
        [*published(LVM, "any", 50, vgpattern="^data"), lvm_node("n1", data1=50, data2=50, system=500)],
        [of("any", 40, 40), of("any", 30, 30, 20, 20)],
        [of("any", 60), of("any", 30, 30, 30)],
    ),
    "a pattern and a name select the same volume group": (
        [
            *published(LVM, "any", 50, VgPattern="data[12]"),
            *published(LVM, "first", 50, volgroup="data1"),
            lvm_node("n1", data1=50, data2=30),
        ],
        [[("any", 30), ("first", 50)]],
        [[("any", 40), ("first", 40)]],
    ),
    "a pattern and a name select the same volume group, with no LVMNode": (
        [
            *published(LVM, "any", 100, vgpattern="^data"),
            *published(LVM, "named", 100, volgroup="data"),
            *published(LVM, "other", 100, volgroup="logs"),
        ],
        [[("any", 60), ("other", 60)]],
        [[("any", 60), ("named", 60)]],
    ),
    "volgroup wins over vgpattern": (
        [*published(LVM, "both", 50, volgroup="data1", vgpattern="data"), lvm_node("n1", data1=50, data2=50)],
        [of("both", 50)],
        [of("both", 40, 40)],
    ),
    "a pattern is invalid": (
        [*published(LVM, "bad", 50, vgpattern="(data"), lvm_node("n1", data1=50, data2=50)],
        [of("bad", 50)],
        [of("bad", 40, 40)],
    ),
    "LVM keys are in any case, and values are not": (
        [
            *published(LVM, "lower", 100, volgroup="data"),
            *published(LVM, "camel", 100, volGroup="data"),
            *published(LVM, "other", 100, volGroup="Data"),
        ],
        [[("lower", 60), ("other", 60)]],
        [[("lower", 60), ("camel", 60)]],
    ),
    "ZFS datasets share their zpool": (
        [
            *published(ZFS, "root", 100, poolname="tank"),
            *published(ZFS, "child", 100, poolName="tank/k8s"),
            *published(ZFS, "other", 100, POOLNAME="fast"),
        ],
        [[("root", 60), ("other", 60)]],
        [[("root", 60), ("child", 60)]],
    ),
    "OpenEBS LVM rounds up": (
        published(LVM, "c", 3, volgroup="data"),
        [of("c", "1200Mi", "1024Mi"), of("c", *["768Mi"] * 4)],
        [of("c", "1200Mi", "1200Mi"), of("c", "2Gi", "509Mi", "513Mi")],
    ),
    "OpenEBS ZFS rounds up": (
        published(ZFS, "c", 3, poolname="tank"),
        [of("c", "2Gi", "509Mi", "513Mi")],
        [of("c", "1200Mi", "1200Mi")],
    ),
    "TopoLVM rounds up to extents, and to a file system's minimum": (
        [*published(TOPOLVM, "c", 1), *published(TOPOLVM, "xfs", 1, **{"csi.storage.k8s.io/fstype": "xfs"})],
        [of("c", "509Mi", "512Mi"), of("xfs", *["1Mi"] * 3)],
        [of("c", "509Mi", "513Mi"), of("xfs", *["1Mi"] * 4)],
    ),
    "open-local rounds up to extents": (
        [report("n1", a=1)],
        [of("lvm", "509Mi", "512Mi")],
        [of("lvm", "509Mi", "513Mi"), of("named", "509Mi", "513Mi")],
    ),
    "Longhorn rounds up": (
        published(LONGHORN, "c", 1, 1),
        [of("c", "509Mi", "513Mi")],
        [of("c", "511Mi", "513Mi"), of("c", "1Mi", "1016Mi")],
    ),
    "an unknown driver does not round": (published(UNKNOWN, "c", 1), [of("c", "511Mi", "513Mi")], []),
    "Longhorn has uneven disks": (
        published(LONGHORN, "c", 160, 100, **STRICT_LOCAL),
        [of("c", 100, 60), of("c", 50, 50, 30)],
        [of("c", 70, 70), of("c", 101), of("c", 55, 55, 50)],
    ),
    "Longhorn has even disks": (published(LONGHORN, "c", 200, 100), [of("c", 70, 70)], [of("c", 70, 70, 50)]),
    "Longhorn's classes share disks": (
        [
            *published(LONGHORN, "one", 100, 100, **STRICT_LOCAL),
            *published(LONGHORN, "three", 100, 100, numberOfReplicas="3"),
            *published(LONGHORN, "elsewhere", 0, 0, nodeSelector="storage"),
            *published(LONGHORN, "v2", 100, 100, dataEngine="v2"),
        ],
        [[("one", 60), ("three", 40)], [("one", 100), ("v2", 100)]],
        [[("one", 60), ("three", 60)], of("elsewhere", 1)],
    ),
    "Longhorn's classes select disks by tag": (
        [
            *published(LONGHORN, "any", 600, 500),
            *published(LONGHORN, "ssd", 100, 100, diskSelector="ssd"),
            *published(LONGHORN, "hdd", 500, 500, diskSelector="hdd"),
        ],
        [[("ssd", 100), ("hdd", 500)], [("ssd", 100), ("any", 500)], of("any", 90, 90)],
        [[("hdd", 300), ("any", 300)]],
    ),
    "an unknown driver limits each volume's size": (
        published(UNKNOWN, "c", 160, 100),
        [of("c", 70, 70)],
        [of("c", 101), of("c", 90, 90)],
    ),
    "an unknown driver makes volumes larger than its capacity": (
        published(UNKNOWN, "c", 40, 200),
        [of("c", 100), of("c", 200)],
        [of("c", 201), of("c", 150, 150)],
    ),
    "an unknown driver's classes are apart": (
        [*published(UNKNOWN, "one", 100, volgroup="data"), *published(UNKNOWN, "two", 100, volgroup="data")],
        [[("one", 100), ("two", 100)]],
        [],
    ),
    "either of two device classes could be TopoLVM's default": (
        topolvm(100, hdd=100, ssd=100, nvme=200),
        [[("ssd", 60), ("hdd", 60), ("unnamed", 40)], [("nvme", 200), ("unnamed", 100)]],
        [[("ssd", 60), ("unnamed", 60)], [("hdd", 60), ("unnamed", 60)]],
    ),
}
CASES = [
    pytest.param(layout, volumes, fits, id=f"{name}: {' + '.join(f'{size} {of}' for of, size in volumes)}")
    for name, (layout, fitting, too_much) in LAYOUTS.items()
    for fits, pods in ((True, fitting), (False, too_much))
    for volumes in pods
]


def rejection(world, manifests):
    world.add(*manifests)
    return world.rejection(reduce_manifest(manifests[-1])[2])


@pytest.mark.parametrize(("layout", "volumes", "fits"), CASES)
def test_pod_fits_only_if_the_driver_can_make_all_its_volumes(layout, volumes, fits):
    world = StorageCluster(*layout)
    world.tick()
    assert (rejection(world, asking(*volumes)) is None) == fits


@pytest.mark.parametrize("stage", ["held", "selected"])
@pytest.mark.parametrize(("layout", "volumes", "fits"), [each for each in CASES if not each.values[2]])
def test_separate_pods_cannot_overfill_it_either(layout, volumes, fits, stage):
    world = StorageCluster(*layout)
    world.tick()
    admitted = []
    for number, volume in enumerate(volumes):
        manifests = asking(volume, name=f"pod-{number}")
        world.add(*manifests)
        admitted.append(bool(world.filter(reduce_manifest(manifests[-1])[2], ["n1"]).nodes))
        if admitted[-1] and stage == "selected":
            world.add(*asking(volume, name=f"pod-{number}", on="n1"))
            world.tick()
    assert not all(admitted)


def test_rejection_for_uneven_disks_gives_the_numbers():
    world = StorageCluster(*published(LONGHORN, "c", 160, 100))
    assert str(rejection(world, asking(*of("c", 70, 70)))) == (
        "node's free space is split over disks that are too small: "
        "needs 70Gi + 70Gi, free is 100Gi on one disk and 60Gi on the others"
    )


@pytest.mark.parametrize("driver", [LVM, ZFS, TOPOLVM, LONGHORN, UNKNOWN, "local.csi.aliyun.com"])
def test_parameters_that_may_be_secret_are_not_stored(driver):
    assert "hunter2" not in repr(reduce_manifest(storage_class("c", driver, password="hunter2")))
