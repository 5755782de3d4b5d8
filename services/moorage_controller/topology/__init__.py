"""NUMA topology and overcommit: the controller's duties."""

from moorage.framework.controller.reconciler import Duty
from moorage_controller.topology.ratios import Ratios
from moorage_controller.topology.statuses import TopologyStatuses

TOPOLOGY_DUTIES: tuple[type[Duty], ...] = (Ratios, TopologyStatuses)
