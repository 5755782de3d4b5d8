"""One pod's scores for many nodes."""

from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np
from msgspec import Raw
from numpy.typing import NDArray

from moorage.framework.node_sets import NodeIndex


class Scores(Mapping[str, float]):
    """Scores by node name. Zeros are left out."""

    def __init__(self, index: NodeIndex, by_slot: NDArray[np.float64]) -> None:
        self._index = index
        self.by_slot = by_slot

    def rounded(self) -> dict[int, Raw]:
        """The nodes of each whole score above zero, best first, as JSON."""
        whole = (self.by_slot + 0.5).astype(np.uint8)
        present = np.bincount(whole).nonzero()[0].tolist()
        return {each: self._index.write((whole == each).nonzero()[0]) for each in present[::-1] if each}

    @cached_property
    def by_name(self) -> dict[str, float]:
        slots = self.by_slot.nonzero()
        return dict(zip(self._index.names[slots].tolist(), self.by_slot[slots].tolist(), strict=True))

    def __getitem__(self, name: str) -> float:
        return self.by_name[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.by_name)

    def __len__(self) -> int:
        return len(self.by_name)
