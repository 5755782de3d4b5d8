import json

import pytest

from moorage.errors import UserError
from moorage_cli.installer.document import Document
from moorage_cli.installer.volcano_bypasses import bypasses
from moorage_cli.installer.volcano_version import parse_version
from moorage_cli.volcano_config import volcano_config

PREEMPT, RECLAIM = "enqueue, allocate, preempt", "enqueue, allocate, reclaim"
CASES = {
    "no enqueue": ("allocate", ["extender"], "enqueue is not"),
    "an earlier tier admits": ("enqueue", ["overcommit", "extender"], "(overcommit) admits"),
    "the quota votes first": ("enqueue", ["capacity extender"], "capacity charges"),
    "an earlier tier picks victims": (RECLAIM, ["gang", "extender proportion"], "not asked beside gang"),
    "a later tier evicts anyway": (PREEMPT, ["priority extender", "drf"], "not asked beside drf"),
    "the only voter": (PREEMPT, ["extender proportion"], "votes alone"),
    "two other voters": (PREEMPT, ["priority pdb extender"], "priority and pdb each pick"),
    "Moorage's list refills": (PREEMPT, ["priority conformance extender"], "extender votes last"),
    "conformance's list refills": (PREEMPT, ["extender priority conformance"], "conformance votes last"),
    "an unknown plugin": (PREEMPT, ["priority extender mine"], "unknown plugin mine"),
    "an action that never asks": ("enqueue, gangreclaim", ["extender"], "gangreclaim never"),
}


def problems(conf, *version):
    return [each.problem for each in bypasses(Document("conf", json.dumps(conf).encode()), *version)]


@pytest.mark.parametrize(("actions", "tiers", "expected"), CASES.values(), ids=CASES.keys())
def test_each_bypass_is_named(actions, tiers, expected):
    tiers = [{"plugins": [{"name": name} for name in tier.split()]} for tier in tiers]
    (problem,) = problems({"actions": actions, "tiers": tiers})

    assert expected in problem


@pytest.mark.parametrize("version", [(1, 7), (1, 10), (1, 11), (1, 15)])
def test_the_generated_configuration_has_none(version):
    assert problems(volcano_config("http://moorage", version=version), version) == []


@pytest.mark.parametrize("off", [False, "no", "Off"])
def test_a_vote_that_is_turned_off_does_not_count(off):
    conf = volcano_config("http://moorage")
    conf["tiers"][0]["plugins"] += [
        {"name": name, "enablePreemptable": off, "enableReclaimable": off} for name in ("pdb", "mine")
    ]
    assert problems(conf) == []


def test_a_bad_version_is_named():
    with pytest.raises(UserError, match="'latest' is not a version"):
        parse_version("latest")
