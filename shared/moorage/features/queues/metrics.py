"""The metric that Volcano's verbs and the admission of selected jobs share."""

from prometheus_client import Counter

OBJECTIONS = Counter(
    "moorage_queue_objections", "Votes against a job, queue or victim.", ["verb", "reason", "mode"]
)
