"""NUMA topology and overcommit: the controller's duties."""

from moorage.features.topology.overcommit.ratios import Ratios
from moorage.features.topology.statuses import TopologyStatuses
from moorage.framework.controller.reconciler import Duty

TOPOLOGY_DUTIES: tuple[type[Duty], ...] = (Ratios, TopologyStatuses)
