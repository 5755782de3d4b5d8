"""What becomes of a dump and a change before anything is started."""

import json

import pytest

from moorage.errors import UserError
from moorage_cli.simulate.applying import complaints
from moorage_cli.simulate.objects import name_of
from moorage_cli.simulate.scenario import read_scenario
from tests.e2e.builders import deployment, manifest, pod
from tests.world import node, owned


@pytest.fixture
def read(tmp_path):
    def read(*dump, change=None, config=None, nodes=True):
        files = {"dump": [*([node("a1")] if nodes else []), *dump], "change": change or [pod("new")]}
        for name, content in (files | {"config": config or {}}).items():
            (tmp_path / name).write_text(json.dumps(content))
        return read_scenario([tmp_path / "dump"], [tmp_path / "change"], tmp_path / "config")

    return read


def by_name(items):
    return {str(name_of(item)): item for item in items}


@pytest.mark.parametrize(
    ("api_version", "kind"),
    [
        ("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration"),
        ("apiregistration.k8s.io/v1", "APIService"),
        ("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
        ("v1", "Secret"),
        ("batch.volcano.sh/v1alpha1", "Job"),
    ],
)
def test_other_kinds_get_in_through_neither_the_dump_nor_the_change(read, api_version, kind):
    other = manifest(api_version, kind, "other")

    scenario = read(other, change=[other, pod("new")])

    assert kind not in {item["kind"] for item in (*scenario.dump, *scenario.change)}
    assert scenario.notes == [
        f"Skipped in the {part}: 1 {kind} ({api_version})." for part in ("dump", "change")
    ]


def test_each_object_with_generate_name_is_a_new_one(read):
    unnamed = pod("") | {"metadata": {"generateName": "web-"}}

    scenario = read(unnamed, change=[unnamed, unnamed])

    assert len([name for name in by_name(scenario.dump + scenario.change) if "/web-" in name]) == 3


def test_controller_manager_gets_no_volume_to_delete_and_no_storage_system_to_call(read):
    spec = {"hostPath": {"path": "/tmp/precious"}, "persistentVolumeReclaimPolicy": "Delete"}
    storage = [
        manifest("v1", "PersistentVolume", "local", spec=spec),
        manifest("storage.k8s.io/v1", "StorageClass", "old", provisioner="kubernetes.io/portworx-volume"),
    ]

    scenario = read(*storage, change=storage)

    for items in map(by_name, (scenario.dump, scenario.change)):
        assert items["PersistentVolume local"]["spec"]["persistentVolumeReclaimPolicy"] == "Retain"
        assert items["StorageClass old"]["provisioner"] == "simulated.moorage.dev"


def test_pods_that_are_over_or_have_lost_their_node_are_left_out(read):
    leaving = pod("leaving", nodeName="a1")
    leaving["metadata"]["deletionTimestamp"] = "2030-01-01T00:00:00Z"
    closing, inside = manifest("v1", "Namespace", "closing"), deployment(1)
    closing["metadata"]["deletionTimestamp"] = "2030-01-01T00:00:00Z"
    inside["metadata"]["namespace"] = "closing"

    scenario = read(
        inside,
        closing,
        pod("running", nodeName="a1"),
        pod("done", nodeName="a1") | {"status": {"phase": "Succeeded"}},
        pod("lost", nodeName="a2"),
        leaving,
    )

    assert set(by_name(scenario.dump)) == {"Node a1", "Namespace default", "Pod default/running"}
    assert scenario.notes == ["Left out pods whose nodes the dump lacks: 1, such as Pod default/lost."]


def test_missing_priority_classes_are_made_up_and_present_ones_kept(read):
    dump = by_name(
        read(
            manifest("scheduling.k8s.io/v1", "PriorityClass", "known", value=1),
            pod("a", priorityClassName="known", priority=2),
            pod("b", priorityClassName="unknown", priority=3, preemptionPolicy="Never"),
            pod("c", priority=4),
        ).dump
    )

    assert [dump[f"PriorityClass {name}"]["value"] for name in ("known", "unknown", "priority-4")] == [
        1,
        3,
        4,
    ]
    assert dump["PriorityClass unknown"]["preemptionPolicy"] == "Never"
    assert dump["Pod default/c"]["spec"]["priorityClassName"] == "priority-4"


def test_settings_lose_only_their_pauses(read):
    settings = read(config={"holds": {"ttl": "1m", "settle": "9s"}, "spread": None}).settings

    assert settings == {
        "holds": {"ttl": "1m", "settle": "0s"},
        "spread": {"rebalanceInterval": "1s"},
        "load": {"interval": "500ms"},
    }


BAD = {
    "no nodes": ([], {"nodes": False}, "the dump has no nodes"),
    "no usable change": ([], {"change": [manifest("v1", "Secret", "a")]}, "no object.*Skipped.*Secret"),
    "misspelt policy": ([], {"change": [manifest("moorage.dev/v1alpha1", "Spread", "a")]}, "no kind Spread"),
    "kind in lower case": ([], {"change": [manifest("apps/v1", "deployment", "a")]}, "no kind deployment"),
    "no name": ([{"apiVersion": "v1", "kind": "Namespace", "metadata": {}}], {}, r"2 \(Namespace\).*`name`"),
    "spec of the wrong type": (
        [manifest("apps/v1", "DaemonSet", "a", spec=[])],
        {},
        "spec: Expected `object",
    ),
    "pod with a list for a node": ([pod("a", nodeName=["a1"])], {}, "spec.nodeName"),
    "pod with a list for a class": ([pod("a", priorityClassName=["x"])], {}, "spec.priorityClassName"),
    "no ReplicaSets": (
        [deployment(1), owned(pod("a"), "ReplicaSet/web-7d")],
        {},
        "lacks ReplicaSet default/web-7d",
    ),
    "unknown setting": ([], {"config": {"hold": {}}}, "unknown key `hold`"),
}


@pytest.mark.parametrize(("dump", "options", "cause"), BAD.values(), ids=BAD.keys())
def test_bad_input_is_named(read, dump, options, cause):
    with pytest.raises(UserError, match=cause):
        read(*dump, **options)


def test_kubectls_complaint_comes_without_the_rest_of_its_output():
    output = 'pod/a created\nWarning: no annotation\nError: error when creating "/x/change.json": bad field\n'

    assert complaints(output, "/x/change.json") == "Error: error when creating: bad field"


def own(component, **annotations):
    made = pod(component, nodeName="a1")
    labels = {"app.kubernetes.io/name": "moorage", "app.kubernetes.io/component": component}
    made["metadata"] |= {"labels": labels, "annotations": annotations}
    return made


SECOND = own("scheduler", **{"moorage.dev/scheduler-name": "second"})
INSTALLS = {
    "not installed": ([], {"default-scheduler": True}, True),
    "the extender alone": ([own("controller"), own("gateway")], {"default-scheduler": True}, False),
    "gates alone": ([own("controller"), own("webhook")], {"default-scheduler": False}, True),
    "a second scheduler": (
        [own("controller"), own("gateway"), SECOND],
        {"default-scheduler": False, "second": True},
        False,
    ),
    "and the static pod": (
        [own("controller"), own("relay"), SECOND],
        {"default-scheduler": True, "second": True},
        False,
    ),
}


@pytest.mark.parametrize(("pods", "schedulers", "has_webhook"), INSTALLS.values(), ids=INSTALLS)
def test_the_dump_shows_which_schedulers_call_and_whether_pods_are_gated(read, pods, schedulers, has_webhook):
    wiring = read(*pods).wiring

    assert (wiring.schedulers, wiring.has_webhook) == (schedulers, has_webhook)
