import re
from dataclasses import dataclass
from importlib.metadata import EntryPoint

import pytest

import moorage
from moorage.errors import UserError
from moorage.features.registry import BuiltInConfig as Config
from moorage.framework import plugins
from moorage.framework.guard import Guarded
from moorage.framework.plugins import PluginSettings
from tests.world import Slots, World, node, pod, reasons


@dataclass(frozen=True)
class Faulty(Slots):
    def filter(self, demand, node):
        return {"n1": lambda: 1 / 0, "n2": lambda: False}.get(
            node.name, lambda: super(Faulty, self).filter(demand, node)
        )()

    def score(self, demand, node):
        return float(node.labels["score"])


def faulty():
    nodes = [node("n0", slots=1, score=5), node("n1", slots=1, score="nan"), node("n2", slots=1)]
    return World(*nodes, policies=[Guarded(Faulty(), "faulty", 1, audit=False)])


def test_a_demand_that_raises_stops_that_pod_alone_even_once_it_is_bound():
    world = faulty()
    (reason,) = reasons(world.filter(pod("bad", slots="many")))
    assert re.fullmatch(r"the plugin faulty failed: ValueError: .*'many' \(world.py:\d+\)", reason)
    world.put(pod("bad", slots="many", on="n0"))
    assert world.fits(pod(slots=1)) == {"n0"}
    assert world.fits(pod()) == {"n0", "n1", "n2"}


def test_a_filter_that_raises_or_answers_nonsense_rejects_that_node_and_a_score_gives_it_zero():
    assert reasons(faulty().filter(pod(slots=1))) == {"the plugin faulty failed"}
    assert faulty().scores(pod(slots=1)) == {"n0": 5}


@pytest.fixture
def installed(monkeypatch):
    def install(name, target):
        monkeypatch.setattr(plugins, "entry_points", lambda group: [EntryPoint(name, target, group)])

    return install


def test_mode_and_weight_come_from_the_settings(installed):
    installed("mine", "tests.world:Slots")
    policy = Config(plugins={"mine": PluginSettings("Audit", 3, {"counts": False})}).policies()[-1]
    assert (policy.name, policy.audit, policy.weight, policy.counts) == ("mine", True, 3, False)
    assert "mine" not in [each.name for each in Config(plugins={"mine": PluginSettings("Off")}).policies()]


BROKEN = {
    "plugins.other: no package registers": ("mine", "tests.world:Slots", {"other": PluginSettings()}),
    "plugin mine: ModuleNotFoundError": ("mine", "absent:Policy", {}),
    "is not a subclass of moorage.NodePolicy": ("mine", "tests.world:World", {}),
    "plugin spread: another policy has that name": ("spread", "tests.world:Slots", {}),
    "argument 'typo'": ("mine", "tests.world:Slots", {"mine": PluginSettings(settings={"typo": 1})}),
    "plugins.mine.settings: counts: Expected `bool`": (
        "mine",
        "tests.world:Slots",
        {"mine": PluginSettings(settings={"counts": 1})},
    ),
}


@pytest.mark.parametrize(("message", "case"), BROKEN.items(), ids=BROKEN.keys())
def test_a_plugin_that_cannot_be_loaded_stops_the_start_with_the_cause(installed, message, case):
    installed(*case[:2])
    with pytest.raises(UserError, match=re.escape(message)):
        Config(plugins=case[2]).policies()


def test_the_api():
    assert moorage.__all__ == [
        "MAX_SCORE",
        "Cluster",
        "NodePolicy",
        "NodeView",
        "Pod",
        "PodScope",
        "Rejection",
        "amount",
    ]
