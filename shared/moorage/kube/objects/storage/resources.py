"""Local storage: the resources that are watched."""

from moorage.kube.resource import Resource

STORAGE_RESOURCES: tuple[Resource, ...] = ()
