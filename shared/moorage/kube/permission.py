"""One thing that a service must be allowed to do."""

from collections.abc import Callable
from dataclasses import dataclass

from moorage.cluster.state import Cluster


@dataclass(frozen=True)
class Permission:
    verb: str
    resource: str
    """The resource's plural and any subresource, as in `pods/eviction`."""
    group: str = ""
    is_needed: Callable[[Cluster], object] = lambda _: True
    """`doctor` asks for it only in a cluster where this is true. The chart always grants it."""

    def attributes(self) -> dict[str, str]:
        """The permission as a SubjectAccessReview's `resourceAttributes`."""
        resource, _, subresource = self.resource.partition("/")
        return {"verb": self.verb, "group": self.group, "resource": resource, "subresource": subresource}

    def __str__(self) -> str:
        resource, slash, subresource = self.resource.partition("/")
        return f"{self.verb} {'.'.join(filter(None, (resource, self.group)))}{slash}{subresource}"
