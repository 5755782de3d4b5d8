"""The library that every Moorage service is built on. What it exports here is the plugin API."""

from moorage.cluster.pod import Pod
from moorage.cluster.quantity import amount
from moorage.cluster.rejection import Rejection
from moorage.cluster.scopes import PodScope
from moorage.cluster.state import Cluster
from moorage.framework.policy import MAX_SCORE, NodePolicy, NodeView

__all__ = ["MAX_SCORE", "Cluster", "NodePolicy", "NodeView", "Pod", "PodScope", "Rejection", "amount"]
