"""Limits and budgets for plain pods. Each such policy of the trials has one account."""

from collections import Counter
from datetime import UTC, datetime

from tests.chaos.audit.listing import number, requested, selects

MAX_UNSAVED_SECONDS = 90


def jobs(listing, placed):
    """A job counts whole from its first pod, so two that are each placed in part pass the limit too."""
    sizes = {each["metadata"]["uid"]: each["spec"]["replicas"] for each in listing["replicasets"].values()}
    for name, limit, pods in _limits(listing, placed):
        counts = Counter(each["uid"] for pod in pods for each in pod["metadata"].get("ownerReferences", ()))
        for resource, most in limit.get("resources", {}).items() if pods else ():
            used = sum(max(n, sizes.get(uid, 0)) for uid, n in counts.items()) * requested(pods[0], resource)
            if used > number(most):
                yield f"{name} has jobs of {used:g} {resource} of {most}"


def budget(listing, placed):
    """No pod starts under a budget that was spent before the first trial."""
    month = f"{datetime.now(UTC):%Y-%m}"
    for name, limit, pods in _limits(listing, placed):
        for resource, most in limit.get("budget", {}).get("hours", {}).items():
            days = (
                day
                for each in _history(listing, name)
                for day in each["days"]
                if day["date"].startswith(month)
            )
            is_spent = sum(day["hours"].get(resource, 0) for day in days) >= number(most)
            if is_spent and any(requested(pod, resource) for pod in pods):
                yield f"{name} has {len(pods)} pods on a spent budget"


def history_errors(listing):
    """One pod runs through every fault, so its account must have exactly the time since its start."""
    pod, policy = listing["pods"]["metered/metered"], listing["queuepolicies"]["metered"]
    start = max(map(_seconds, (pod["status"]["startTime"], policy["metadata"]["creationTimestamp"])))
    spec = next(_history(listing, "metered"), {"days": [], "countedUntil": pod["status"]["startTime"]})
    counted, until = sum(day["hours"]["pods"] for day in spec["days"]) * 3600, _seconds(spec["countedUntil"])
    if spec["days"] and abs(counted - (until - start)) > 1.01:  # Its start is known only to the second.
        yield f"the history has {counted:.1f} s, but the pod ran for {until - start:.1f} s"
    if (unsaved := datetime.now(UTC).timestamp() - until) > MAX_UNSAVED_SECONDS:
        yield f"the history has not been saved for {unsaved:.0f} s"


def _limits(listing, placed):
    for name, policy in listing["queuepolicies"].items():
        if selector := policy["spec"].get("podSelector"):
            pods = [pod for pod, _ in placed if selects(selector, pod)]
            yield from ((name, limit, pods) for limit in policy["spec"]["limits"])


def _history(listing, policy):
    return (each["spec"] for each in listing["queueusages"].values() if each["spec"]["policy"] == policy)


def _seconds(timestamp):
    return datetime.fromisoformat(timestamp).timestamp()
