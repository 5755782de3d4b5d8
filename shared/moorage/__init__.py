"""The library that every Moorage service is built on. What it exports here is the plugin API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from moorage.cluster.pod import Pod
    from moorage.cluster.quantity import amount
    from moorage.cluster.rejection import Rejection
    from moorage.cluster.scopes import PodScope
    from moorage.cluster.state import Cluster
    from moorage.framework.policy import MAX_SCORE, NodePolicy, NodeView

__all__ = ["MAX_SCORE", "Cluster", "NodePolicy", "NodeView", "Pod", "PodScope", "Rejection", "amount"]


def __getattr__(name: str) -> Any:
    """The API is loaded on first use, since the gateway imports this package and needs no framework."""
    if name not in __all__:
        raise AttributeError(f"module 'moorage' has no attribute {name!r}")
    return getattr(
        import_module("moorage.cluster.quantity" if name == "amount" else "moorage.framework.policy"), name
    )
