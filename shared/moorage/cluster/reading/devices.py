"""DeviceClasses."""

import msgspec

from moorage.cluster.devices import DeviceClass
from moorage.cluster.reading.meta import Part


class DeviceClassSpec(Part, frozen=True):
    extended_resource_name: str | None = None


class DeviceClassObject(Part, frozen=True):
    spec: DeviceClassSpec = DeviceClassSpec()


def reduce_device_class(raw: bytes | msgspec.Raw) -> DeviceClass:
    return DeviceClass(msgspec.json.decode(raw, type=DeviceClassObject).spec.extended_resource_name or "")
