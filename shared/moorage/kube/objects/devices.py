"""DeviceClasses."""

import msgspec

from moorage.kube.objects.meta import Part
from moorage.kube.resource import Resource
from moorage.model.devices import DEVICE_CLASSES, DeviceClass


class Spec(Part, frozen=True):
    extended_resource_name: str | None = None


class DeviceClassObject(Part, frozen=True):
    spec: Spec = Spec()


def reduce_device_class(raw: bytes | msgspec.Raw) -> DeviceClass:
    return DeviceClass(msgspec.json.decode(raw, type=DeviceClassObject).spec.extended_resource_name or "")


# Optional because Kubernetes serves this version only from 1.34.
DEVICE_CLASS_RESOURCE = Resource(
    DEVICE_CLASSES, "resource.k8s.io/v1", "DeviceClass", reduce_device_class, namespaced=False, optional=True
)
