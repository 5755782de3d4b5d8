"""Dynamic resource allocation (DRA), as far as it bears on a pod's requests."""

from moorage.cluster.kind import Index, Kind
from moorage.cluster.record import Record

IMPLICIT_RESOURCE_PREFIX = "deviceclass.resource.kubernetes.io/"
"""This prefix and a DeviceClass's name make an extended resource that the class provides."""


class DeviceClass(Record, frozen=True):
    resource: str = ""
    """The extended resource that its devices serve on a node that has no device plugin for it."""


DEVICE_CLASSES = Kind("deviceclasses", DeviceClass)


CLASSES_OF_RESOURCE = Index(DEVICE_CLASSES, lambda each: each.resource or None)
