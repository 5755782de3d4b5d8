import re
from pathlib import Path

import pytest

from moorage.features.rules.compiled import compiled_rules
from moorage.features.rules.program import Program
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
    assert verdict.nodes == {"large"}
    assert reasons(verdict) == {"too small", "PlacementRule rule reads a key that is missing: size"}
    assert ruled.fits(pod(app="other")) == {"small", "large", "plain"}


EXPRESSIONS = {
    '"size" in node.labels': {"small", "large"},
    '!has(node.labels.size) || node.name.startsWith("l")': {"plain", "large"},
    'node.labels.exists(key, key == "rack" && node.labels[key] == "r1")': {"small"},
    'node.allocatable["cpu"] >= millicores("64") && quantity("1Ki") == 1024': {"small", "large", "plain"},
    '"ra" + "ck" in node.labels': {"small", "large"},
    'pod.labels.exists(a, node.labels.exists(b, b == "rack" && a == "app"))': {"small", "large"},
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


FUNCTIONS = {
    "size": 'size(node.labels) == 3 && node.name.size() == 5 && node.name < "m" && size("é") == 1',
    "has": "has(node.labels) && has(node.labels.rack) && !has(node.labels.zone) && node.name < 'm'",
    "contains": 'node.name.contains("arg")',
    "startsWith": 'node.name.startsWith("la")',
    "endsWith": 'node.name.endsWith("ge")',
    "matches": r'node.name.matches("^[\\w-]{1,63}$") && matches(node.labels.rack, "2") && "é".matches("^.$")',
    "min": 'min(int(node.labels["size"]), 100) == 80 && min(3, 2.5, 4u) == 2.5 && min([7, 5]) + 1 == 6',
    "max": 'max(int(node.labels["size"]), 20) == 80 && max(3, max(2, 9), 4) == 9 && max([0.5]) == 0.5',
    "int": "int(node.labels.size) == 80 && int(1.9) == 1",
    "uint": "uint(node.labels.size) == 80u",
    "double": "double(node.labels.size) / 32.0 == 2.5",
    "string": "string(80) == node.labels.size",
    "duration": 'duration(node.labels.size + "m") > duration("1h")',
    "timestamp": 'timestamp("19" + node.labels.size + "-01-01T00:00:00Z") > timestamp(0)',
    "quantity": 'quantity(node.labels.size + "Ki") == 81920 && quantity(2) == 2',
    "millicores": 'millicores(node.labels.size) > node.allocatable["cpu"] && millicores(1.5) == 1500',
    "all": '["rack", "size"].all(key, key in node.labels) && [17, 79].all(n, n < int(node.labels.size))',
    "exists": 'node.labels.exists(key, node.labels[key] == "r2")',
    "exists_one": 'node.labels.exists_one(key, node.labels[key] == "80")',
    "filter": 'node.labels.filter(key, node.labels[key] == "r2") == ["rack"]',
    "map": '"r2" in node.labels.map(key, node.labels[key]) && [1, 2].map(n, n > 1, n * 2) == [4]',
}


@pytest.mark.parametrize("require", FUNCTIONS.values(), ids=FUNCTIONS.keys())
def test_function(require):
    assert world(rule(require=require)).fits() == {"large"}


def test_every_documented_function_is_tested():
    page = (Path(__file__).parents[3] / "docs/rules.md").read_text()
    table = page.partition("## Functions")[2].partition("\n## ")[0]
    first_cells = "".join(re.findall(r"^\|([^|]*)\|", table, re.MULTILINE))
    assert set(re.findall(r"`(\w+)`", first_cells)) == FUNCTIONS.keys()


SCORES = {
    'min(int(node.labels["size"]) / 8, 6)': {"small": 2, "large": 6},
    'node.name == "large" ? 10 : 0.5': {"small": 0.5, "large": 10, "plain": 0.5},
    'int(node.labels["size"]) > 16.5 ? 3u : 0u': {"large": 3},
    'int(node.labels["size"]) in [16.0] || pod.priority != 0.0 ? 1 : 0': {"small": 1},
}


@pytest.mark.parametrize(("score", "expected"), SCORES.items(), ids=SCORES.keys())
def test_scores_may_mix_kinds_of_number(score, expected):
    assert world(rule(score=score)).scores() == expected


FAILURES = {
    "min(node.name, 1) > 0": "cannot be evaluated: min needs numbers, and at least one",
    "max([]) > 0": "cannot be evaluated: max needs numbers, and at least one",
    "quantity(node.name) > 0": "cannot be evaluated: 'plain' is not a quantity, such as 500m or 2Gi",
    'node.name.matches("(" + "a")': "cannot be evaluated: invalid regular expression: missing ): (a",
    "dyn(node.name)": "cannot be evaluated: it gives string, not true or false",
    "1 / pod.priority > 0": "cannot be evaluated: divide by zero",
}


@pytest.mark.parametrize(("require", "why"), FAILURES.items(), ids=FAILURES.keys())
def test_a_failed_evaluation_rejects_the_node_and_says_why(require, why):
    verdict = world(rule(require=require)).filter(candidates={"plain"})
    assert reasons(verdict) == {f"PlacementRule rule {why}"}


INVALID = {
    "spec.require: 1:4: Syntax error": {"require": "1 +"},
    "spec.require: 1:4: undeclared reference to 'nod.name'": {"require": 'nod.name == "a"'},
    "spec.require: node.lables does not exist; there are name, labels": {
        "require": 'node.lables["a"] == "b"'
    },
    "spec.score: 1:16: undeclared reference to 'split'": {"score": 'node.name.split("-").size()'},
    "spec.require: 1:21: found no matching overload for '_>_' applied to '(string, int)'": {
        "require": 'node.labels["size"] > 40'
    },
    "spec.require: it gives int, not true or false": {"require": "1"},
    "spec.score: it gives string, not a number": {"score": 'node.labels["size"]'},
    "spec.require: it is longer than 2048": {"require": " " * 3000 + "true"},
    "spec.require: it nests deeper than 32": {"require": "(" * 40 + "true" + ")" * 40},
    "spec.require: invalid regular expression: missing )": {"require": 'node.name.matches("(")'},
    "spec.score: it could build a value of more than 1Mi": {
        "score": "size([node.name]" + ".map(a, a + a)" * 25 + ")"
    },
    "spec.require: it could build a value of more than 1Mi": {
        "require": "[1].all(a, " + "[[a, a, a, a, a, a, a, a]].all(a, " * 9 + "a == a" + ")" * 10
    },
    "spec: it needs require, score or limit": {},
}


@pytest.mark.parametrize(("cause", "spec"), INVALID.items(), ids=INVALID.keys())
def test_an_invalid_rule_stops_its_own_pods_and_says_why(cause, spec):
    ruled = world(rule(**spec))
    assert compiled_rules(ruled.cluster)[0].error.startswith(cause)
    assert not ruled.fits()
    assert ruled.fits(pod(app="other"))


def test_the_longest_chain_allowed_is_evaluated():
    assert world(rule(score="+".join(["0"] * 30) + "+3")).scores()["plain"] == 3


def test_audit_rejects_nothing():
    ruled = world(rule(require="false", score="9", mode="Audit"))
    assert not ruled.attempt(pod()).concerned
    assert not ruled.engine.audits(pod(), ruled.cluster)["rules-audit"].filter({"plain"}).nodes


def test_an_expression_runs_once_for_each_different_input(monkeypatch):
    runs, run = [], Program.run
    monkeypatch.setattr(Program, "run", lambda *arguments: runs.append(arguments) or run(*arguments))
    ruled = World(*(node(f"n{number}", rack=number % 3, unread=number) for number in range(300)))
    ruled.add(rule(require='node.labels["rack"] == pod.labels["rack"]'))
    assert [len(ruled.fits(pod(f"pod-{number}", rack=1, unread=number))) for number in range(2)] == [100, 100]
    assert len(runs) == 3


READS = {
    """node.labels['a'] == "node.bogus" // node.other""": {"labels": {"a"}},
    'has(node.labels.a) && "b" in node.labels && node.labels.c == ""': {"labels": {"a", "b", "c"}},
    'node.labels[node.name] == node.labels["a"]': {"labels": None, "name": None},
    'node.labels.all(node, node != "")': {"labels": None},
    '[node].all(each, each.name != "")': dict.fromkeys(["name", "labels", "annotations", "allocatable"]),
}


@pytest.mark.parametrize(("source", "expected"), READS.items(), ids=READS.keys())
def test_what_an_expression_reads_of_a_node(source, expected):
    assert Program(source, is_condition=True).reads["node"] == expected


NUL_HIDES_NOTHING = [
    'pod.annotations["team"] != "web"',
    '!pod.annotations["team"].matches("^[a-z]+$")',
    'pod.annotations["team"].endsWith("gpu") && size(pod.annotations["team"]) == 7',
]


@pytest.mark.parametrize("require", NUL_HIDES_NOTHING)
def test_a_rule_sees_the_text_after_a_nul(require):
    annotated = pod(fields={"annotations": {"team": "web\0gpu"}})
    assert world(rule(require=require)).fits(annotated) == {"small", "large", "plain"}
