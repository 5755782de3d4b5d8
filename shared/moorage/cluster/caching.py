"""Caches what is derived from the cluster's records. The results are dropped with the `Cluster`."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

from moorage.cluster.kind import Kind
from moorage.cluster.state import Cluster

T = TypeVar("T")
P = ParamSpec("P")
Derived = Callable[Concatenate[Cluster, P], T]

MAX_RESULTS = 16_384
"""How many results one function keeps: three for each node of the largest cluster."""


def cached(*kinds: Kind[Any]) -> Callable[[Derived[P, T]], Derived[P, T]]:
    """Cache a function of the cluster until a record of these kinds changes.

    Its other positional arguments are the key. Keyword arguments are not, so they must not alter the result.
    """

    def decorate(compute: Derived[P, T]) -> Derived[P, T]:
        @wraps(compute)
        def get(cluster: Cluster, /, *args: P.args, **kwargs: P.kwargs) -> T:
            version, known = cluster.version(*kinds), cluster.cached.get(compute)
            if known is None or known[0] != version or len(known[1]) > MAX_RESULTS:
                known = cluster.cached[compute] = version, {}
            try:
                return cast(T, known[1][args])
            except KeyError:
                pass
            result = known[1][args] = compute(cluster, *args, **kwargs)
            return result

        return get

    return decorate
