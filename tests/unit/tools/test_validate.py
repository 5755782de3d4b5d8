"""`moorage validate`."""

import json
import subprocess

import pytest

from moorage_cli.shipped import EXAMPLES
from moorage_cli.validate.run import validate
from tests.e2e.builders import deployment, group, manifest, propagation_policy, spread_policy
from tests.e2e.commands import MOORAGE
from tests.load import load_policy, rack_limit
from tests.volcano import queue_policy

OURS = "moorage.dev/v1alpha1"


@pytest.fixture
def causes(tmp_path):
    def causes(*documents):
        (tmp_path / "file.yaml").write_text("\n---\n".join(map(json.dumps, documents)))
        return [each.cause for each in validate([tmp_path / "file.yaml"]).faults]

    return causes


FAULTY = {
    "fields and their sense together": (
        spread_policy(group("a", -1), group("b", min=2, max=1), group("b"), whenFul="Wait", mode="audit"),
        [
            "spec.groups[0].weight: Expected `int` >= 0",
            "spec.whenFul: unknown key; did you mean whenFull?",
            "spec.mode: Invalid enum value 'audit'",
            "group b has a min above its max",
            "group b is listed twice",
        ],
    ),
    "missing fields": (
        manifest(OURS, "SpreadPolicy", "web", spec={"groups": [{"name": "a"}]}),
        ["spec.groups[0].nodeSelector: is missing", "spec.podSelector: is missing"],
    ),
    "each limit": (
        queue_policy({"per": "Label", "maxRunningJobs": 1}, {}, {"resources": {"cpu": "lots"}}),
        ["spec.limits[0]: `per: Label` needs a label", "spec.limits[1]: it needs", "spec.limits[2]: "],
    ),
    "each expression": (
        rack_limit(1, "node.name", require="1 +", score="pod.nmae"),
        ["spec.require: ", "spec.score: pod.nmae does not exist", "spec.limit.amount: "],
    ),
    "labels": (
        load_policy(app="two words", nodes={"size": 16}),
        ["spec.podSelector: it has the invalid label", "spec.nodeSelector.matchLabels.size: must be text"],
    ),
    "the object around the spec": (
        manifest("moorage.dev/v1", "LoadPolicy", "Calm", specs={}),
        [
            f"apiVersion: must be {OURS}",
            "specs: unknown key",
            "metadata.name: must consist of",
            "spec: is missing",
        ],
    ),
    "a misspelt group": (load_policy() | {"apiVersion": "moorage.io/v1alpha1"}, ["write kind: LoadPolicy"]),
    "metadata": (
        load_policy() | {"metadata": {"name": "calm", "namepsace": "shop", "labels": {"bad key!": "x"}}},
        ["metadata.namepsace: unknown key", "metadata.labels: 'bad key!' is not a valid"],
    ),
    "settings in a section and beside it": (
        {"holds": {"maxWait": "10s"}, "maxStateAge": "1s"},
        ["holds: maxWait must be", "maxStateAge must be"],
    ),
    "a misspelt kind": (manifest(OURS, "SpreadPolcy", "web"), ["write kind: SpreadPolicy"]),
    "another project's policy": (
        propagation_policy((0, "a"), (0, "a")),
        ["group a is listed twice", "no group has"],
    ),
    "settings": (
        {
            "onFailure": "banana",
            "holds": {"ttl": "soon", "shortlist": 0},
            "spred": {},
            "plugins": {"absent": {}},
        },
        [
            "onFailure: ",
            "holds.ttl: ",
            "holds.shortlist: ",
            "spred: unknown key; did you mean spread?",
            "plugins.absent",
        ],
    ),
}


@pytest.mark.parametrize(("document", "expected"), FAULTY.values(), ids=FAULTY)
def test_every_fault_is_named_once(causes, document, expected):
    found = causes(document)
    assert [cause[: len(start)] for cause, start in zip(found, expected, strict=False)] == expected, found
    assert len(found) == len(expected), found


def test_other_kinds_are_skipped_whatever_they_hold(causes):
    broken = deployment(-1) | {"spec": {"selector": {"matchLabels": {"app": None}}}}
    listed = manifest("v1", "List", "", items=[broken, spread_policy(group("a", 0))])
    assert causes(broken, listed, propagation_policy((1, "elsewhere"))) == ["no group has a positive weight"]


def test_settings_as_people_write_them_are_valid(causes):
    assert causes({"numa": {"mode": False}, "holds": None, "exemptNamespaces": ["a"]}) == []


def test_the_examples_are_valid():
    found = validate([EXAMPLES])
    assert (found.faults, found.checked > 10) == ([], True)


def test_the_command_goes_through_every_file_and_names_file_object_and_cause(tmp_path):
    (tmp_path / "policies").mkdir()
    (tmp_path / "policies/values.yaml").write_text("replicas: 3")
    (tmp_path / "policies/web.json").write_text(json.dumps(spread_policy(group("a"), group("a"))))
    (tmp_path / "broken.yaml").write_text("kind: [")

    def run(*arguments, given=""):
        command = [MOORAGE, "validate", *arguments]
        return subprocess.run(command, cwd=tmp_path, input=given, capture_output=True, text=True)

    failed = run("absent.yaml", "broken.yaml", "policies", "-", given="maxStateAge: 1s")

    lines = failed.stdout.splitlines()
    assert (failed.returncode, lines[0]) == (1, "absent.yaml: No such file or directory")
    assert lines[1].startswith("broken.yaml: line ")
    assert lines[2] == "policies/web.json: SpreadPolicy web: group a is listed twice"
    assert lines[3].startswith("-: settings: maxStateAge must be at least 15s")
    assert lines[4] == "Faults: 4. Checked: 2. Other kinds: 1."
    passed = run("-", "-o", "json", given=json.dumps(load_policy()))
    assert (passed.returncode, json.loads(passed.stdout)["ok"]) == (0, True)


def test_two_objects_of_one_name_and_an_empty_directory_are_faults(causes, tmp_path):
    assert [each.cause for each in validate([tmp_path]).faults] == [
        "the directory has no .yaml, .yml or .json file"
    ]
    assert causes(load_policy(), load_policy()) == ["is in this file twice, so one would replace the other"]


def test_a_fault_is_printed_in_a_locale_that_lacks_its_characters(tmp_path):
    (tmp_path / "file.yaml").write_text(json.dumps(load_policy(app="größe")))
    environment = {"PYTHONIOENCODING": "ascii"}
    result = subprocess.run(
        [MOORAGE, "validate", tmp_path], capture_output=True, env=environment, check=False
    )
    assert (result.returncode, result.stderr) == (1, b"")
    assert rb"gr\xf6\xdfe" in result.stdout
