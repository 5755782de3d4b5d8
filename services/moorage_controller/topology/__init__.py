"""NUMA topology and overcommit: the controller's duties."""

from moorage_controller.duty import Duty

TOPOLOGY_DUTIES: tuple[type[Duty], ...] = ()
