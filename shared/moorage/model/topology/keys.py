"""The labels and annotations that the agent, the controller, the webhook and the policies share.

A key with `{}` exists twice: for `cpu` and for `memory`.
"""

KATALYST = "katalyst.kubewharf.io/"

# On a Node.
POOL = f"{KATALYST}overcommit_node_pool"
"""The label that a NodeOvercommitConfig selects."""
MANAGED = "moorage.dev/overcommit"
"""The label that the webhook is scoped to. It outlasts the pool label until the node has drained."""
RATIO = KATALYST + "{}_overcommit_ratio"
"""The configured ratio. On a CustomNodeResource the same key holds the measured one."""
REALTIME_RATIO = KATALYST + "realtime_{}_overcommit_ratio"
OVERCOMMIT_ERROR = "moorage.dev/overcommit-error"

# On a Node. These take `allocatable` or `capacity`, then the resource.
ORIGINAL = KATALYST + "original_{}_{}"
"""What the kubelet reported."""
TARGET = KATALYST + "overcommit_{}_{}"
"""What the controller wants the webhook to publish."""
PUBLISHED = "moorage.dev/published-{}-{}"
"""What the webhook last published, by which it recognises its own work."""

# On a CustomNodeResource.
MANAGER = KATALYST + "overcommit_{}_manager"
GUARANTEED_CPUS = f"{KATALYST}guaranteed_cpus"
HEARTBEAT = "moorage.dev/heartbeat"
REPORT_ERROR = "moorage.dev/report-error"

DISTANCES = "moorage.dev/distances"
"""An attribute of a Numa zone, such as `0=10,1=21`."""
