import json

import pytest

from moorage_cli.installer.document import Document
from moorage_cli.installer.volcano_conf import bypasses
from moorage_cli.volcano_config import volcano_config

EVICTING = "enqueue, allocate, preempt"
CASES = {
    "no enqueue": ("allocate", ["extender"], "enqueue is not"),
    "an earlier tier admits": ("enqueue", ["overcommit", "extender"], "(overcommit) admits"),
    "the quota votes first": ("enqueue", ["capacity extender"], "capacity charges"),
    "an earlier tier picks victims": (EVICTING, ["priority gang", "extender"], "(priority, gang) picks"),
    "a later tier evicts anyway": (EVICTING, ["extender", "drf"], "later tier (drf)"),
    "an action that never asks": ("enqueue, gangreclaim", ["extender"], "gangreclaim never"),
}


def warnings(conf):
    return bypasses(Document("conf", json.dumps(conf).encode()))


@pytest.mark.parametrize(("actions", "tiers", "expected"), CASES.values(), ids=CASES.keys())
def test_each_bypass_is_named(actions, tiers, expected):
    tiers = [{"plugins": [{"name": name} for name in tier.split()]} for tier in tiers]
    (warning,) = warnings({"actions": actions, "tiers": tiers})

    assert expected in warning


def test_the_generated_configuration_has_none():
    assert warnings(volcano_config("http://moorage")) == []
