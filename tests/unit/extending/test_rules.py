import pytest

from moorage.policies.rules.compiled import compiled_rules
from moorage.policies.rules.source import reads, tokens_of
from tests.e2e.builders import manifest
from tests.world import World, node, pod, reasons


def rule(name="rule", **spec):
    return manifest(
        "moorage.dev/v1alpha1",
        "PlacementRule",
        name,
        spec={"podSelector": {"matchLabels": {"app": "web"}}, **spec},
    )


def world(*rules):
    return World(node("small", size=16, rack="r1"), node("large", size=80, rack="r2"), node("plain"), *rules)


def test_require_with_a_reason_and_a_missing_label_that_fails_only_its_node():
    ruled = world(rule(require='int(node.labels["size"]) >= int(pod.labels["needs"])', reason="too small"))
    verdict = ruled.filter(pod(needs=40))
    assert verdict.fit.nodes == {"large"}
    assert reasons(verdict) == {"too small", "PlacementRule rule reads a key that is missing: size"}
    assert ruled.fits(pod(app="other")) == {"small", "large", "plain"}


EXPRESSIONS = {
    '"size" in node.labels': {"small", "large"},
    '!has(node.labels.size) || node.name.startsWith("l")': {"plain", "large"},
    'node.labels.exists(key, key == "rack" && node.labels[key] == "r1")': {"small"},
    'node.allocatable["cpu"] >= millicores("64") && quantity("1Ki") == 1024': {"small", "large", "plain"},
    '"ra" + "ck" in node.labels': {"small", "large"},
    'node.labels["size"]': set(),
    'int(node.labels["rack"]) > 0': set(),
}


@pytest.mark.parametrize(("require", "expected"), EXPRESSIONS.items(), ids=EXPRESSIONS.keys())
def test_expressions(require, expected):
    assert world(rule(require=require)).fits() == expected


def test_scores_are_clamped_and_averaged_and_a_rule_without_one_dilutes_none():
    ruled = world(
        rule("a", score='int(node.labels["size"]) - 20'), rule("b", score="4.0"), rule("c", require="true")
    )
    assert ruled.scores() == {"small": 2, "large": 7, "plain": 2}


INVALID = {
    "spec.require: 1:4: Syntax error": {"require": "1 +"},
    "spec.require: nod is unknown; there are pod and node": {"require": 'nod.name == "a"'},
    "spec.require: node.lables does not exist; there are name, labels": {
        "require": 'node.lables["a"] == "b"'
    },
    "spec.score: the function split is unknown": {"score": 'node.name.split("-").size()'},
    "spec.require: it gives 1, not true or false": {"require": "1"},
    "spec.require: it is longer than 2048": {"require": " " * 3000 + "true"},
    "spec.require: it has more than 400 tokens": {"require": "!" * 500 + "true"},
    "spec.require: it nests deeper than 16": {"require": "(" * 17 + "true" + ")" * 17},
    "spec.require: all is inside another loop": {"require": "[1].all(a, [1].all(b, a == b))"},
    "spec.score: it has more than 4 loops, or more than one map": {
        "score": "size([1].map(a, [a]).map(a, a + a))"
    },
    "spec: it needs require or score": {},
}


@pytest.mark.parametrize(("cause", "spec"), INVALID.items(), ids=INVALID.keys())
def test_an_invalid_rule_stops_its_own_pods_and_says_why(cause, spec):
    ruled = world(rule(**spec))
    assert compiled_rules(ruled.cluster)[0].error.startswith(cause)
    assert not ruled.fits()
    assert ruled.fits(pod(app="other"))


def test_the_longest_chain_allowed_is_evaluated():
    assert world(rule(score="+".join(["0"] * 199) + "+3")).scores()["plain"] == 3


def test_audit_rejects_nothing():
    ruled = world(rule(require="false", score="9", mode="Audit"))
    assert not ruled.case(pod()).concerned
    assert not ruled.engine.audits(pod(), ruled.cluster)["rules-audit"].fit({"plain"}).nodes


def test_an_expression_runs_once_for_each_different_input():
    ruled = World(*(node(f"n{number}", rack=number % 3, unread=number) for number in range(300)))
    ruled.add(rule(require='node.labels["rack"] == pod.labels["rack"]'))
    assert [len(ruled.fits(pod(f"pod-{number}", rack=1, unread=number))) for number in range(2)] == [100, 100]
    assert compiled_rules(ruled.cluster)[0].require.evaluate.cache_info().misses == 3


def test_words_inside_strings_are_not_taken_for_reads():
    assert reads(tokens_of("""node.labels['a'] == "node.bogus" // node.other"""), "node") == {"labels": {"a"}}
