"""The answer to "why is my pod Pending?", as `-o json` prints it."""

from typing import Literal

import msgspec

Verdict = Literal["placed", "ended", "not-moorage", "blocked", "held", "gated", "scheduler"]


class ExplanationPart(msgspec.Struct, rename="camel", kw_only=True):
    pass


class Example(ExplanationPart):
    """Nodes that are rejected with the same numbers."""

    detail: str
    count: int
    nodes: list[str]
    """The first few."""


class Reason(ExplanationPart):
    policy: str
    reason: str
    count: int
    examples: list[Example]
    """A few, those nearest to fitting first."""


class Score(ExplanationPart):
    node: str
    total: float
    policies: dict[str, float]


class HoldInTheWay(ExplanationPart):
    pod: str
    seconds: float
    holds: str


class Explanation(ExplanationPart):
    subject: str
    verdict: Verdict
    summary: str
    scheduler_says: str = ""
    policies: list[str] = []
    objects: list[str] = []
    """The policy objects that select the pod, such as `SpreadPolicy/default/web`."""
    node: str = ""
    nodes: int = 0
    fitting: int = 0
    reasons: list[Reason] = []
    audits: list[Reason] = []
    scores: list[Score] = []
    holds: list[HoldInTheWay] = []
    remedies: list[str] = []
    notes: list[str] = []
