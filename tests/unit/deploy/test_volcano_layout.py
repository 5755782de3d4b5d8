"""Random tiers get Moorage's entries, and then vote by Volcano's rules. The e2e tests run the real one."""

import json
import random
from collections import Counter
from copy import deepcopy

import pytest

from moorage_cli.installer.document import Document
from moorage_cli.installer.volcano_bypasses import bypasses
from moorage_cli.installer.volcano_layout import add_entries, remove_entries, restore_conformance

PODS = frozenset(range(4))
FLAGS = {"preempt": "enablePreemptable", "reclaim": "enableReclaimable"}
VOTERS = {
    "preempt": ("conformance", "priority", "gang", "drf", "pdb"),
    "reclaim": ("conformance", "gang", "proportion", "pdb"),
}
PLUGINS = ("conformance", "priority", "gang", "drf", "pdb", "proportion", "overcommit", "sla", "predicates")


def victims(tiers, action, votes, version):
    """`votes` has the list of each plugin that does not abstain."""
    has_begun = False
    for tier in tiers:
        result = frozenset()
        for vote in (
            votes[each["name"]] for each in tier if each["name"] in votes and each.get(FLAGS[action], True)
        ):
            intersects = result if version >= (1, 11) else has_begun
            result = result & vote if intersects else vote
            if not vote:
                break
            has_begun = True
        if result:
            return result
    return frozenset()


def random_tiers(rng):
    tiers = [[] for _ in range(rng.randint(1, 3))]
    for name in rng.sample(PLUGINS, rng.randint(1, len(PLUGINS))):
        rng.choice(tiers).append(
            {"name": name} | {flag: False for flag in FLAGS.values() if rng.random() < 0.2}
        )
    return tiers


def some(rng, share):
    return frozenset(pod for pod in PODS if rng.random() < share)


@pytest.mark.parametrize("version", [(1, 9), (1, 15)])
def test_tiers_are_refused_or_evict_as_before_less_the_protected_pods(version):
    rng, seen = random.Random(1), Counter()
    for _ in range(200):
        stock = random_tiers(rng)
        tiers = deepcopy(stock)
        add_entries(tiers, {"extender.urlPrefix": "http://moorage"}, version)
        conf = {"actions": "enqueue, preempt, reclaim", "tiers": [{"plugins": tier} for tier in tiers]}
        if found := bypasses(Document("conf", json.dumps(conf).encode()), version):
            assert all("each pick victims" in each.problem for each in found), stock
            seen["refused"] += 1
            continue
        seen["accepted"] += 1
        for action in [*FLAGS] * 25:
            votes = {name: some(rng, 0.6) for name in VOTERS[action]}
            before = victims(stock, action, votes, version)
            assert victims(tiers, action, votes, version) == before, stock

            allowed = votes["conformance"] - some(rng, 0.4)
            after = victims(tiers, action, votes | {"extender": allowed}, version)
            by_some_tier = frozenset().union(*(victims([tier], action, votes, version) for tier in stock))
            assert before & allowed <= after <= by_some_tier & allowed, (stock, votes, allowed)

        restore_conformance(tiers, stock)
        remove_entries(tiers, lambda _: True)
        assert tiers == stock

    assert seen["accepted"] > 50
    assert bool(seen["refused"]) == (version >= (1, 11))
