"""Turns what the sources see into the changes that Redis does not have yet."""

import asyncio
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

from moorage.cluster.kind import Kind
from moorage.store.client import NULL, Change


class Outbox:
    """The changes still to publish. Only each key's latest is kept, so a slow Redis costs bounded memory."""

    def __init__(self) -> None:
        self.filled = asyncio.Event()
        self._digests: dict[str, dict[str, int]] = {}
        self._pending: dict[tuple[str, str], bytes] = {}

    def __len__(self) -> int:
        return len(self._pending)

    def assume(self, stored: Iterable[Change]) -> None:
        """Take these as published already, by an earlier leader."""
        for kind, key, value in stored:
            self._digests.setdefault(kind, {})[key] = hash(value)

    def put(self, kind: Kind[Any], key: str, value: bytes) -> None:
        digests = self._digests.setdefault(kind.name, {})
        if value == NULL:
            if digests.pop(key, None) is None:
                return
        elif digests.get(key) == hash(value):
            return
        else:
            digests[key] = hash(value)
        self._pending[kind.name, key] = value
        self.filled.set()

    def is_blank(self, kind: Kind[Any]) -> bool:
        return not self._digests.get(kind.name)

    def has(self, kind: Kind[Any], key: str, value: bytes) -> bool:
        return self._digests.get(kind.name, {}).get(key) == hash(value)

    def replace(self, kind: Kind[Any], listing: Mapping[str, bytes | None]) -> None:
        """What is gone goes first and what is new last, so a replacement never shows beside its original.

        None stands for a value that it `has`.
        """
        known = self._digests.get(kind.name, {})
        for key in known.keys() - listing.keys():
            self.put(kind, key, NULL)
        changed = {key: value for key, value in listing.items() if value is not None}
        for key in sorted(changed, key=known.__contains__, reverse=True):
            self.put(kind, key, changed[key])

    def take(self, most: int) -> list[Change]:
        keys = list(islice(self._pending, most))
        return [(kind, key, self._pending.pop((kind, key))) for kind, key in keys]
