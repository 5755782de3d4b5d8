"""The parts of this feature."""

from functools import partial

from moorage import protocol
from moorage.cluster.kind import Kind
from moorage.cluster.kinds import JOBS
from moorage.cluster.state import Cluster
from moorage.cluster.workload import Workload
from moorage.features.queues.admission.giving_way import GivingWay
from moorage.features.queues.admission.loop import admit_jobs
from moorage.features.queues.admission.views import explain_selected_job, held_selected_jobs
from moorage.features.queues.budgets.history import QUEUE_USAGES, USAGE_RESOURCE
from moorage.features.queues.budgets.runs import budgeted_limits
from moorage.features.queues.budgets.saving import UsageSaving
from moorage.features.queues.catalog import QUEUE_SOURCE
from moorage.features.queues.cycle_verbs import CycleVerbs
from moorage.features.queues.job_verbs import JobVerbs
from moorage.features.queues.limits import with_limited_queues
from moorage.features.queues.owners.kinds import OWNER_RESOURCES
from moorage.features.queues.reading import POLICY_RESOURCE, QUEUE_RESOURCES
from moorage.features.queues.recorder import record_started_jobs
from moorage.features.queues.records import ADMISSIONS, EVICTIONS, STARTED_JOBS
from moorage.features.queues.reporting import QueueReporting
from moorage.features.queues.selection.coverage import gate_scope_of, gate_scopes, selecting_policies
from moorage.features.queues.selection.records import ADMITTED_PODS, RESERVATIONS
from moorage.features.queues.settings import QueueSettings
from moorage.features.queues.victim_verbs import VictimVerbs
from moorage.features.queues.views import (
    QUEUES_TABLE,
    USAGE_TABLE,
    check_pod_group_crd,
    explain_job,
    waiting_jobs,
)
from moorage.framework.engine import Engine
from moorage.framework.feature import Feature
from moorage.framework.gates.scopes import Gating
from moorage.framework.verbs import verb
from moorage.framework.views.findings import Check
from moorage.kube.permission import Permission
from moorage.protocol import CycleRequest, JobRequest, QueueRequest, VictimsRequest
from moorage.service.door import Handler
from moorage.store.transaction import Transactions


def _routes(transactions: Transactions, engine: Engine) -> dict[str, Handler]:
    replica, jobs = transactions.replica, JobVerbs(transactions, engine.config)
    return {
        protocol.ADMIT: verb(replica, JobRequest, jobs.admit),
        protocol.ENQUEUED: verb(replica, JobRequest, jobs.enqueued),
        protocol.READY: verb(replica, JobRequest, jobs.ready),
        protocol.OVERUSED: verb(replica, QueueRequest, jobs.overused),
        protocol.VICTIMS: verb(replica, VictimsRequest, VictimVerbs(transactions).victims),
        protocol.CYCLE_ENDED: verb(replica, CycleRequest, CycleVerbs(transactions).ended),
    }


def _suspends(kind: Kind[Workload], cluster: Cluster) -> bool:
    return bool(selecting_policies(cluster) and cluster.all(kind))


FEATURE = Feature(
    resources=[*QUEUE_RESOURCES, USAGE_RESOURCE, *OWNER_RESOURCES],
    grants=[ADMISSIONS, STARTED_JOBS, EVICTIONS, RESERVATIONS, ADMITTED_PODS],
    settings={"queues": QueueSettings},
    routes={"queue-policy": _routes},
    loops={"queue-policy": admit_jobs},
    summarize=with_limited_queues,
    gating=Gating([POLICY_RESOURCE], gate_scopes, gate_scope_of),
    recorders=[record_started_jobs],
    reconcilers=[QueueReporting, GivingWay, UsageSaving],
    permissions=[
        *(
            Permission(verb, QUEUE_USAGES.name, "moorage.dev", budgeted_limits)
            for verb in ("create", "patch")
        ),
        Permission("patch", JOBS.name, "batch", partial(_suspends, JOBS)),
        *(
            Permission("patch", each.records.name, each.group, partial(_suspends, each.records))
            for each in OWNER_RESOURCES
        ),
        Permission("create", "pods/eviction", is_needed=lambda cluster: any(gate_scopes(cluster))),
    ],
    policy_objects=QUEUE_SOURCE,
    tables=[QUEUES_TABLE, USAGE_TABLE],
    waiting=[waiting_jobs, held_selected_jobs],
    explainers=[explain_selected_job, explain_job],
    checks=[Check("crds", check_pod_group_crd)],
)
