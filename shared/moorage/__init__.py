"""The library that every Moorage service is built on. What it exports here is the plugin API."""

from moorage.model.cluster import Cluster
from moorage.model.pod import Pod
from moorage.model.policy import MAX_SCORE, NodePolicy, NodeView, Rejection
from moorage.model.quantity import amount
from moorage.model.summary import PodScope

__all__ = ["MAX_SCORE", "Cluster", "NodePolicy", "NodeView", "Pod", "PodScope", "Rejection", "amount"]
