"""What a pod's containers request: in its spec, and in its status while it is resized in place."""

from moorage.cluster.quantity import Quantity, parse_resources, peak, thousandths
from moorage.cluster.reading.meta import Part


def exact(quantities: dict[str, Quantity] | None) -> dict[str, int]:
    """Parse quantities into thousandths, so that their sum can be rounded last."""
    return {name: thousandths(quantity) for name, quantity in quantities.items()} if quantities else {}


class ResourceRequirements(Part, frozen=True):
    requests: dict[str, Quantity] | None = None
    limits: dict[str, Quantity] | None = None

    def requested(self) -> dict[str, Quantity]:
        # The API server defaults requests to limits; hand-written files have not been through it.
        return (self.limits or {}) | (self.requests or {})

    def are_guaranteed(self) -> bool:
        limits, requests = parse_resources(self.limits), parse_resources(self.requests)
        return all(
            0 < limits.get(name, 0) == requests.get(name, limits.get(name)) for name in ("cpu", "memory")
        )


class ResourceStatus(Part, frozen=True):
    """What the kubelet has set aside for a container or a pod, and what that runs with."""

    name: str = ""
    allocated_resources: dict[str, Quantity] | None = None
    resources: ResourceRequirements | None = None

    def counted(self, spec: dict[str, int], *, infeasible: bool) -> dict[str, int]:
        """The largest of the three sizes. The spec of a resize that can never happen is left out."""
        status = peak(
            exact(self.allocated_resources), exact(self.resources.requests if self.resources else None)
        )
        return spec | status if infeasible else peak(spec, status)
