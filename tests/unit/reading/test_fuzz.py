"""Damaged files and request bodies are read, or refused with a cause. Nothing else may happen."""

import json
from collections import Counter

import msgspec
import pytest
from aiohttp import web

from moorage.cluster.kinds import PODS
from moorage.errors import UserError
from moorage.features.registry import BuiltInConfig as Config
from moorage.features.registry import load_config, read_records
from moorage.kube.kubeconfig import read_kubeconfig
from moorage_agent.kubelet_config import read_config_files
from moorage_agent.settings import ReadingError
from moorage_cli.shipped import EXAMPLES
from moorage_gateway.kube_scheduler.wire import read_args, read_preemption
from moorage_gateway.reading import reading
from moorage_gateway.volcano.predicates import read_predicate
from moorage_gateway.volcano.requests import read_event, read_prioritize, read_question
from tests import every_kind
from tests.fuzzing import chances, with_odd_bytes, with_odd_values
from tests.running import FIXTURES
from tests.world import World


def damaged(document, chance):
    if chance.random() < 0.8:
        return json.dumps(with_odd_values(document, chance)).encode()
    return with_odd_bytes(json.dumps(document).encode(), chance)


def tally(read, inputs, refusal):
    """Both outcomes have to be common, or the damage would prove little."""
    outcomes = Counter()
    for content in inputs:
        try:
            read(content)
            outcomes["read"] += 1
        except refusal:
            outcomes["refused"] += 1
        except Exception as error:
            error.add_note(f"The input was {content[:5000]!r}")
            raise
    assert min(outcomes["read"], outcomes["refused"]) > outcomes.total() / 50


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "file").write_bytes(content)
        return tmp_path / "file"

    return save


def test_objects_of_every_kind_are_stored_and_judged(saved):
    cluster, config = every_kind.cluster(), Config()
    world = World(*cluster, config=config)

    def read(content):
        for kind, records in read_records([saved(content)]).items():
            for key, record in records.items():
                stored = msgspec.json.decode(msgspec.json.encode(record), type=kind.type)
                assert stored == record
                before = world.cluster.all(kind).get(key)
                world.cluster.put(kind, key, stored)
                for pod in [each for each in world.cluster.all(PODS).values() if each.pending]:
                    world.fits(pod, every_kind.NAMES)
                    world.scores(pod)
                world.cluster.put(kind, key, before)

    tally(read, (damaged(chance.choice(cluster), chance) for chance in chances(500)), UserError)


def test_yaml_manifests(saved):
    examples = [path.read_bytes() for path in sorted(EXAMPLES.glob("*.yaml"))]
    inputs = (with_odd_bytes(chance.choice(examples), chance) for chance in chances(300))
    tally(lambda content: read_records([saved(content)]), inputs, UserError)


SETTINGS = {
    "exemptNamespaces": ["a"],
    "holds": {"ttl": "1m", "maxWait": "1s", "shortlist": 4},
    "spread": {"weight": 2, "overflowAfter": "5s"},
    "localStorage": {"mode": "Audit", "nodeAntiAffinity": {"LVM": 3}},
    "numa": {"resourceWeights": {"cpu": 2}, "requireReportOn": {"a": "b"}},
    "plugins": {"a": {"mode": "Off", "settings": {"b": 1}}},
}
PLUGIN = {"apiVersion": "client.authentication.k8s.io/v1", "command": "./token", "args": ["a"]}
KUBECONFIG = {
    "current-context": "a",
    "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
    "clusters": [{"name": "a", "cluster": {"server": "https://a.invalid", "certificate-authority": "ca"}}],
    "users": [{"name": "a", "user": {"exec": PLUGIN, "as": "a", "as-user-extra": {"a": ["b"]}}}],
}
KUBELET = {"kind": "KubeletConfiguration", "topologyManagerPolicy": "restricted", "maxPods": 110}
FILES = {
    "settings": (SETTINGS, load_config),
    "a kubeconfig": (KUBECONFIG, lambda path: read_kubeconfig([path])),
    "the kubelet's config": (KUBELET, lambda path: read_config_files([path]).topology_policy),
}


@pytest.mark.parametrize(("document", "read"), FILES.values(), ids=FILES.keys())
def test_other_files(saved, document, read):
    inputs = (damaged(document, chance) for chance in chances(200))
    tally(lambda content: read(saved(content)), inputs, (UserError, ReadingError))


BODIES = {
    "kube-scheduler-*/pr[ei][do]*": read_args,
    "kube-scheduler-*/preempt*": read_preemption,
    "volcano-*/predicate*": read_predicate,
    "volcano-*/prioritize*": read_prioritize,
    "volcano-*/*Func*": read_event,
    "volcano-*/job*": read_question,
    "volcano-*/*able.json": read_question,
}


@pytest.mark.parametrize(("captured", "reader"), BODIES.items(), ids=BODIES.keys())
def test_request_bodies(captured, reader):
    bodies = [json.loads(path.read_text()) for path in sorted(FIXTURES.glob(captured))]

    def read(body):
        with reading("request"):
            reader(body)

    tally(read, (damaged(chance.choice(bodies), chance) for chance in chances(100)), web.HTTPBadRequest)
