"""What a worker has said in advance about the task that Volcano is asking about."""

import time

from moorage.cluster.pod import Pod
from moorage.protocol import AdvanceAnswers, JudgeAnswer, NodeSnapshot, decode_names

VALID_SECONDS = 0.2
"""The watch can lag by as much."""


class PredicateCache:
    def __init__(self) -> None:
        self.round = 0
        """Goes up whenever a hold may have narrowed or ended."""
        self._pod: Pod | None = None
        self._until = 0.0
        self._concerned = False
        self._advance = AdvanceAnswers()
        self._reasons: dict[str, str] = {}

    def is_about(self, pod: Pod) -> bool:
        """Compare by identity: a task that comes again is read again, and its hold may have changed."""
        return pod is self._pod and time.monotonic() < self._until

    def rejection(self, pod: Pod, snapshot: NodeSnapshot) -> str | None:
        """The cached reason for the node, "" if it passes, or None if a worker has to be asked."""
        if not self.is_about(pod):
            return None
        if not self._concerned:
            return ""
        return self._reasons.get(snapshot.node) if self._advance.applies_to(snapshot) else None

    def learn(self, pod: Pod, answer: JudgeAnswer, asked_in: int) -> None:
        """An answer that Volcano gave up on can come after the round in which it was asked for."""
        if answer.advance is not None and asked_in == self.round:
            self._pod, self._until = pod, time.monotonic() + VALID_SECONDS
            self._concerned, self._advance, self._reasons = answer.concerned, answer.advance, {}
            for reason, nodes in answer.advance.answers:
                self._reasons |= dict.fromkeys(decode_names(nodes), reason)

    def forget(self) -> None:
        self._pod = None
        self.round += 1
