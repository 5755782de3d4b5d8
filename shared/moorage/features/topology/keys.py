"""The labels and annotations that the agent, the controller, the webhook and the policies share.

A key with `{}` exists twice: for `cpu` and for `memory`.
"""

from moorage.cluster.real_size import KATALYST, MANAGED, ORIGINAL, POOL, RATIO

__all__ = ["KATALYST", "MANAGED", "ORIGINAL", "POOL", "RATIO"]

# On a Node.
REALTIME_RATIO = KATALYST + "realtime_{}_overcommit_ratio"
OVERCOMMIT_ERROR = "moorage.dev/overcommit-error"

# On a Node. These take `allocatable` or `capacity`, then the resource.
TARGET = KATALYST + "overcommit_{}_{}"
"""What the controller wants the webhook to publish."""
PUBLISHED = "moorage.dev/published-{}-{}"
"""What the webhook last published, by which it recognises its own work."""

# On a Pod.
MIRROR = "kubernetes.io/config.mirror"
"""The UID by which the kubelet knows a static pod."""

# On a CustomNodeResource.
MANAGER = KATALYST + "overcommit_{}_manager"
GUARANTEED_CPUS = f"{KATALYST}guaranteed_cpus"
HEARTBEAT = "moorage.dev/heartbeat"
REPORT_ERROR = "moorage.dev/report-error"
THREADS_PER_CORE = "moorage.dev/threads-per-core"
POLICY_OPTIONS = "moorage.dev/policy-options"
"""The CPU manager's and the topology manager's options that are turned on, with commas between them."""
CHECKPOINTS = "moorage.dev/checkpoints"
"""Lists which of `cpu`, `devices` and `memory` come from a checkpoint, and so include init containers."""

# Attributes of a Numa zone.
DISTANCES = "moorage.dev/distances"
"""Such as `0=10,1=21`."""
CORES = "moorage.dev/cores"
"""The allocatable CPUs of each core, as JSON. Only a machine with several threads per core has it."""
ASSIGNMENTS = "moorage.dev/assignments"
"""An `Assignment` for each consumer that needs one, as JSON."""
MEMORY_GROUP = "moorage.dev/memory-group"
"""The NUMA nodes that the memory manager has grouped this one with, itself included, as JSON."""
