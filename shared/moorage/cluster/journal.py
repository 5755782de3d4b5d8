"""Records which nodes changed since a given moment, so that caches drop only those."""

from collections.abc import Container


class NodeJournal:
    def __init__(self) -> None:
        self.tick = 0
        self._floor = 0
        self._ticks: dict[str, int] = {}  # Oldest change first.

    def __len__(self) -> int:
        return len(self._ticks)

    def touch(self, node: str) -> None:
        self.tick += 1
        self._ticks.pop(node, None)
        self._ticks[node] = self.tick

    def changed_since(self, tick: int) -> list[str] | None:
        """The nodes that changed after this tick, or None if the journal no longer reaches back that far."""
        if tick < self._floor:
            return None
        changed = []
        for node, touched in reversed(self._ticks.items()):
            if touched <= tick:
                break
            changed.append(node)
        return changed

    def keep_only(self, nodes: Container[str]) -> None:
        """Forget removed nodes; an autoscaler never uses a name twice."""
        self._ticks = {node: tick for node, tick in self._ticks.items() if node in nodes}
        self._floor = self.tick
