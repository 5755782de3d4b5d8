"""What a worker has said in advance about the task that Volcano is asking about."""

import time

from moorage.cluster.pod import Pod
from moorage.protocol import JudgeAnswer, Sighting, Standing, decode_names

STANDS_SECONDS = 0.2
"""The watch can lag by as much."""


class Foresight:
    def __init__(self) -> None:
        self.round = 0
        """Goes up whenever a hold may have narrowed or ended."""
        self._pod: Pod | None = None
        self._until = 0.0
        self._concerned = False
        self._standing = Standing()
        self._reasons: dict[str, str] = {}

    def is_about(self, pod: Pod) -> bool:
        """By identity: a task that comes again after another is read again, and its hold may have changed."""
        return pod is self._pod and time.monotonic() < self._until

    def rejection(self, pod: Pod, sighting: Sighting) -> str | None:
        """Empty if the node passes. None if a worker has to be asked."""
        if not self.is_about(pod):
            return None
        if not self._concerned:
            return ""
        return self._reasons.get(sighting.node) if self._standing.foresees(sighting) else None

    def learn(self, pod: Pod, answer: JudgeAnswer, asked_in: int) -> None:
        """An answer that Volcano gave up on can come after the round in which it was asked for."""
        if answer.standing is not None and asked_in == self.round:
            self._pod, self._until = pod, time.monotonic() + STANDS_SECONDS
            self._concerned, self._standing, self._reasons = answer.concerned, answer.standing, {}
            for reason, nodes in answer.standing.answers:
                self._reasons |= dict.fromkeys(decode_names(nodes), reason)

    def forget(self) -> None:
        self._pod = None
        self.round += 1
