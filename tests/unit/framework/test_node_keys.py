"""The engine's shortcuts change no answer of the built-in policies."""

import random
from contextlib import ExitStack
from unittest.mock import patch

import pytest
from msgspec.structs import replace

from moorage.cluster.kinds import NODES, PODS
from moorage.features.registry import BuiltInConfig as Config
from moorage.features.registry import reduce_manifest
from moorage.features.storage.settings import LocalStorageSettings, NodeAntiAffinity
from moorage.features.topology.kinds import NODE_REPORTS
from moorage.features.topology.numa import ledger
from moorage.features.topology.numa.policy import Numa
from moorage.features.topology.numa.settings import NumaSettings
from moorage.framework import questions
from moorage.framework.engine import Engine
from moorage.framework.holds import HOLDS
from tests.e2e.builders import GROUP, five_three_two, manifest
from tests.unit.storage import builders as storage
from tests.unit.topology import builders as topology
from tests.world import World, deployment, owned

NAMES = [f"n{number}" for number in range(60)]


class Varied(World):
    """Nodes come in few enough variants that many are alike, and many differ in just one thing."""

    def __init__(self, seed):
        self.dice = dice = random.Random(seed)
        numa = NumaSettings(
            strategy=dice.choice(["leastAllocated", "fewestZones"]),
            when_stale=dice.choice(["reject", "ignore"]),
        )
        config = Config(
            numa=numa, local_storage=LocalStorageSettings(node_anti_affinity=NodeAntiAffinity(device=5))
        )
        rule = {"podSelector": {}, "require": 'int(node.labels["tier"]) >= int(pod.labels["tier"])'}
        rule["score"] = 'int(node.labels["rack"])'
        rules = manifest("moorage.dev/v1alpha1", "PlacementRule", "tiers", spec=rule)
        super().__init__(*storage.CLASSES, *deployment(50), five_three_two(), rules, config=config)
        topology.Topology.set_time(self, topology.NOW)
        for name in NAMES:
            self.remake(name)

    def sometimes(self, usual, *others):
        return usual if self.dice.random() < 0.8 else self.dice.choice(others)

    def remake(self, name):
        pick = self.sometimes
        labels = {GROUP: pick("a", "b", "x"), "tier": pick("2", "1", "?"), "rack": pick("3", "9")}
        real = dict.fromkeys(("original_allocatable_cpu", "original_capacity_cpu"), pick(8, 2))
        zones = [topology.zone(cpu=pick(4, 2), gpu=2) for _ in range(2)]
        policy = pick(topology.SINGLE, topology.RESTRICTED, "None")
        self.add(
            topology.machine(name, labels=labels | {storage.HOSTNAME: name}, cpu_overcommit_ratio=2, **real),
            storage.report(name, a=pick(100, 30), ssd=pick([50], [], [10]), spdk=pick(False, True)),
            storage.capacity(name, 100, maximumVolumeSize=pick("100Gi", "15Gi")),
        )
        _, _, report = reduce_manifest(
            topology.report(*zones, name=name, policy=policy, overcommit_cpu_manager="static")
        )
        report = replace(report, heartbeat=topology.NOW - pick(0, 1000), most_zones=pick(8, 2))
        self.cluster.put(NODE_REPORTS, name, pick(report, None))

    def some_pod(self, name, on=""):
        dice = self.dice
        of, selected = dice.choice(["lvm", "named", "ssd", "csi"]), self.sometimes("", *NAMES)
        self.add(storage.claim(name, dice.choice([20, 60]), of, on=on or selected))
        made = storage.pod(name, *dice.choice([[], [name], [storage.inline(25)]]), on=on)
        made["spec"] |= topology.pod_spec(topology.fixed(dice.choice([1, 3, 6])))
        made["metadata"]["labels"] = {"app": dice.choice(["web", "other"]), "tier": dice.choice("12")}
        return reduce_manifest(owned(made, "ReplicaSet/web-1"))[2]

    def change(self, step):
        dice, name = self.dice, self.dice.choice(NAMES)
        match dice.randrange(8):
            case 0:
                self.remake(name)
            case 1:
                self.cluster.put(NODES, name, None)
            case 2:
                self.put(self.some_pod(f"bound-{step}", on=name))
            case 3:
                failed = {
                    "phase": "Failed",
                    "reason": "TopologyAffinityError",
                    "started": "2027-01-15T08:00:00Z",
                }
                self.put(replace(self.some_pod(f"failed-{step}", on=name), **failed))
            case 4:
                self.filter(self.some_pod(f"held-{step}"), dice.sample(NAMES, 50))
            case 5:
                for kind in (HOLDS, PODS):
                    self.cluster.put(kind, next(iter(self.cluster.all(kind)), ""), None)
            case 6:
                self.add(storage.volume(f"spare-{step}", 80, on=name, phase="Available", claimRef=None))
            case 7:
                self.add(storage.storage_class(f"class-{step}", volumeType="LVM"))
        self.engine.prepare(self.cluster, dice.choice([1, 2, 20]))


def answers(engine, record, cluster):
    cases = engine.apart(record, cluster)
    return {
        name: (case.filter(set(NAMES)).rejected, dict(case.scores(set(NAMES))))
        for name, case in cases.items()
    }


@pytest.mark.parametrize("seed", range(8))
def test_answers_equal_those_from_asking_about_every_node(seed):
    world, asked = Varied(seed), set()
    for step in range(30):
        world.change(step)
        asking = world.some_pod(f"asking-{step}")
        quick = answers(world.engine, asking, world.cluster)
        with ExitStack() as patches:
            for policy in {type(each) for each in world.engine.policies}:
                patches.enter_context(patch.object(policy, "node_key", return_value=None))
            for cached in ("cached", "cached_by_node"):
                patches.enter_context(patch.object(world.cluster, cached, {}))
            assert quick == answers(Engine(world.engine.config), asking, world.cluster)
        asked |= quick.keys()
    assert {"spread", "local-storage", "storage-anti-affinity", "numa", "overcommit", "rules"} <= asked


def test_a_new_demand_is_tried_once_on_nodes_that_are_alike():
    world = topology.Topology(
        *(topology.machine(name) for name in NAMES),
        *(topology.report(*topology.cpus(8 if at else 2), name=name) for at, name in enumerate(NAMES)),
    )
    with patch.object(Numa, "filter", autospec=True, side_effect=Numa.filter) as asked:
        assert world.fits(topology.pod(topology.fixed(4))) == set(NAMES[1:])
    assert asked.call_count == 2


def test_changed_nodes_are_looked_at_between_calls():
    world = topology.Topology(
        *(topology.machine(name) for name in NAMES),
        *(topology.report(*topology.cpus(8), name=name) for name in NAMES),
    )
    world.fits(topology.pod(topology.fixed(4)))
    world.add(*(topology.report(*topology.cpus(2), name=name) for name in NAMES[:20]))
    assert [world.engine.prepare(world.cluster, 10) for _ in range(3)] == [True, True, False]
    with patch.object(Numa, "_zones_read") as looked, patch.object(Numa, "filter") as asked:
        assert world.fits(topology.pod(topology.fixed(4))) == set(NAMES[20:])
    assert (looked.called, asked.called) == (False, False)


def test_nodes_are_read_before_the_first_call(monkeypatch):
    monkeypatch.setattr(questions, "FEW_UNPREPARED", 1)
    world = topology.Topology(
        *(topology.machine(name) for name in NAMES),
        *(topology.report(*topology.cpus(8), name=name) for name in NAMES),
    )
    assert [world.engine.prepare_nodes(world.cluster, 30) for _ in range(3)] == [True, True, False]
    with patch.object(ledger, "usage_by_name") as read:
        assert world.fits(topology.pod(topology.fixed(4))) == set(NAMES)
    assert not read.called
