"""The parts of this feature."""

from moorage import protocol
from moorage.features.queues.cycle_verbs import CycleVerbs
from moorage.features.queues.job_verbs import JobVerbs
from moorage.features.queues.limits import with_limited_queues
from moorage.features.queues.reading import QUEUE_RESOURCES
from moorage.features.queues.recorder import record_started_jobs
from moorage.features.queues.records import ADMISSIONS, EVICTIONS, STARTED_JOBS
from moorage.features.queues.reporting import QueueReporting
from moorage.features.queues.settings import QueueSettings
from moorage.features.queues.victim_verbs import VictimVerbs
from moorage.features.queues.views import QUEUES_TABLE, check_pod_group_crd, explain_job, waiting_jobs
from moorage.framework.engine import Engine
from moorage.framework.feature import Feature
from moorage.framework.verbs import verb
from moorage.framework.views.findings import Check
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


FEATURE = Feature(
    resources=QUEUE_RESOURCES,
    grants=[ADMISSIONS, STARTED_JOBS, EVICTIONS],
    settings={"queues": QueueSettings},
    routes={"queue-policy": _routes},
    summarize=with_limited_queues,
    recorders=[record_started_jobs],
    reconcilers=[QueueReporting],
    tables=[QUEUES_TABLE],
    waiting=[waiting_jobs],
    explainers=[explain_job],
    checks=[Check("crds", check_pod_group_crd)],
)
