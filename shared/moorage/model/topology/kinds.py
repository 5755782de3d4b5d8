"""NUMA topology and overcommit: the kinds of record."""

from typing import Any

from moorage.model.kind import Kind

TOPOLOGY_KINDS: tuple[Kind[Any], ...] = ()
