"""NUMA topology and overcommit: the resources that are watched."""

from moorage.kube.resource import Resource

TOPOLOGY_RESOURCES: tuple[Resource, ...] = ()
