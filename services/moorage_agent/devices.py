"""Remembers where devices are. The kubelet stops listing one that turns unhealthy, but still counts it."""

from collections.abc import Iterable

from moorage_agent.messages import Device


class KnownDevices:
    def __init__(self) -> None:
        self._by_resource: dict[str, dict[str, Device]] = {}

    def unhealthy(self, allocatable: Iterable[Device], held: Iterable[Device]) -> tuple[Device, ...]:
        """The devices that a pod holds or that were allocatable earlier, and that are not allocatable now.

        A resource without any healthy device has none, since its plugin may only be restarting.
        """
        healthy: dict[str, dict[str, Device]] = {}
        for device in allocatable:
            healthy.setdefault(device.resource, {})[device.id] = device
        for resource, devices in healthy.items():
            known = self._by_resource.get(resource, {})
            # A new ID means that the plugin was reconfigured, and that the missing devices may be gone.
            self._by_resource[resource] = known | devices if devices.keys() <= known.keys() else dict(devices)
        for device in held:
            if device.resource in healthy:
                self._by_resource[device.resource].setdefault(device.id, device)
        remembered = (device for resource in healthy for device in self._by_resource[resource].values())
        return tuple(sorted(device for device in remembered if device.id not in healthy[device.resource]))
