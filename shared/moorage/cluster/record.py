"""The base of everything that is stored in Redis or sent between services."""

import msgspec


class Record(msgspec.Struct, frozen=True, omit_defaults=True, rename="camel", gc=False):
    """A frozen value with camelCase JSON.

    Records hold no cycles, so the garbage collector can skip them; a replica has millions.
    Stored data outlives releases: give every new field a default, and never rename one.
    """


def object_key(namespace: str, name: str) -> str:
    """An object's key within its kind, as kubectl users would write it."""
    return f"{namespace}/{name}" if namespace else name
