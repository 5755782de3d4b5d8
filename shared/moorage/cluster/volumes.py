"""Storage classes, claims and volumes, cut down to what placement depends on. Sizes are bytes."""

from msgspec import field

from moorage.cluster.kind import Kind
from moorage.cluster.pod import NodeTerm
from moorage.cluster.record import Record, object_key


class StorageClass(Record, frozen=True):
    name: str
    provisioner: str
    waits: bool = False
    """Whether it provisions only once a pod has been given a node."""
    parameters: dict[str, str] = field(default_factory=dict)
    """The parameters that say what a volume needs. Others can be secret."""
    backing: str = ""
    """Classes that draw on the same space of a node have the same."""
    node_terms: tuple[NodeTerm, ...] | None = None
    """The class's `allowedTopologies`. None allows every node."""
    thin: bool = False
    """Whether a volume may lower the published capacity by less than its size, or not at all."""
    topology_key: str = ""
    """A node label. If set, all nodes with one value share the capacity, whatever its topology says."""


class Recorded(Record, frozen=True):
    """An allocation as the controller wrote it on a claim. Whoever may edit the claim can change it."""

    uid: str
    node: str
    pool: str


class Claim(Record, frozen=True):
    namespace: str
    name: str
    uid: str
    version: str = ""
    storage_class: str = ""
    size: int = 0
    phase: str = "Pending"
    volume: str = ""
    selected_node: str = ""
    snapshot: str = ""
    """The VolumeSnapshot that it restores."""
    has_source: bool = False
    """Whether the claim is filled from a snapshot, a claim or a populator, which can take any time."""
    modes: tuple[str, ...] = ()
    """The claim's volume mode and access modes."""
    recorded: Recorded | None = None
    deleting: bool = False
    capacity: int = 0
    """The size that its volume has, by the claim's status. It rises only once an expansion is complete."""
    expansion_refused: bool = False
    """The driver has declared an expansion to the requested size infeasible."""

    @property
    def key(self) -> str:
        return object_key(self.namespace, self.name)

    @property
    def unbound(self) -> bool:
        return self.phase == "Pending" and not self.volume


class Volume(Record, frozen=True):
    """A PersistentVolume."""

    name: str
    size: int = 0
    node: str = ""
    """For a CSI volume, the label value that its node affinity asks for: nearly always the node's name."""
    storage_class: str = ""
    type: str = ""
    """open-local's volume type. Empty for other drivers."""
    pool: str = ""
    """The volume group, device or mount point, if the driver records it."""
    read_only: bool = False
    modes: tuple[str, ...] = ()
    """The volume's mode and access modes."""
    claim: str = ""
    claim_uid: str = ""
    created: float = 0
    phase: str = ""
    released: bool = False
    """Whether the volume's claim is gone, or the volume is being deleted."""
    retained: bool = False
    """Whether the volume's space stays in use when the object is deleted."""
    node_terms: tuple[NodeTerm, ...] | None = None
    """The nodes from which a pod can use it, by its node affinity and zone labels. None means all."""

    @property
    def unclaimed(self) -> bool:
        return self.phase == "Available" and not self.claim and not self.released

    def serves(self, claim: Claim) -> bool:
        """Whether it was made for this very claim, and not for an earlier namesake."""
        if self.claim_uid:
            return self.claim_uid == claim.uid
        return self.claim == claim.key and not self.released


STORAGE_CLASSES = Kind("storageclasses", StorageClass)
CLAIMS = Kind("persistentvolumeclaims", Claim)
VOLUMES = Kind("persistentvolumes", Volume)
