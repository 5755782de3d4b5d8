import pytest

from moorage.framework.holds import listed
from moorage.protocol import AdvanceAnswers, JudgeAnswer, NodeSnapshot
from moorage_gateway.volcano import predicate_cache
from tests.world import pod

TASK = pod("task")
ANSWER = JudgeAnswer(
    {}, True, AdvanceAnswers([("", listed(["n1"])), ("full", listed(["n2"]))], frozenset({"peer"}))
)


@pytest.fixture
def known(monkeypatch):
    monkeypatch.setattr(predicate_cache, "VALID_SECONDS", 3600)
    made = predicate_cache.PredicateCache()
    made.learn(TASK, ANSWER, made.round)
    return made


def test_only_this_task_s_listed_nodes_without_news_are_answered(known):
    assert [known.rejection(TASK, NodeSnapshot(name)) for name in ("n1", "n2", "n3")] == ["", "full", None]
    assert known.rejection(TASK, NodeSnapshot("n1", frozenset({"peer"}))) is None
    assert known.rejection(pod("other"), NodeSnapshot("n1")) is None


def test_an_answer_from_before_the_hold_narrowed_is_not_learned(known):
    asked_in = known.round
    known.forget()
    known.learn(TASK, ANSWER, asked_in)
    assert known.rejection(TASK, NodeSnapshot("n1")) is None
