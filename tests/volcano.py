"""Volcano's objects and request bodies for tests."""

from tests.e2e.builders import manifest
from tests.world import pod_manifest

API = "scheduling.volcano.sh/v1beta1"
GPU, MODEL, USER = "nvidia.com/gpu", "nvidia.com/gpu.product", "example.com/user"
PENDING, ALLOCATED, RUNNING, RELEASING = 1, 2, 32, 64


def queue_policy(*limits, queues=("research",), **spec):
    spec = {"queues": list(queues), "limits": list(limits), **spec}
    return manifest("moorage.dev/v1alpha1", "QueuePolicy", "limits", spec=spec)


def class_limit(model, gpus):
    return {"per": "Queue", "nodeSelector": {"matchLabels": {MODEL: model}}, "resources": {GPU: gpus}}


def pod_group(name, *, members=1, gpus=1, phase=None, queue="research", labels=None):
    """`gpus` is its minResources. With None it has none."""
    resources = {} if gpus is None else {"minResources": {GPU: str(gpus)}}
    made = manifest(API, "PodGroup", name, spec={"queue": queue, "minMember": members, **resources})
    made["metadata"]["labels"] = labels or {}
    return made | ({"status": {"phase": phase}} if phase else {})


def member(job, number=0, *, gpus=1, status=None, **options):
    made = pod_manifest(f"{job}-{number}", **{"owner": None, "app": job} | options)
    made["metadata"]["annotations"] = {"scheduling.k8s.io/group-name": job}
    made["spec"]["schedulerName"] = "volcano"
    made["spec"]["containers"][0]["resources"] = {"requests": {GPU: str(gpus)}}
    return made | {"status": status or {}}


def task(pod, *, status=PENDING, on="", modern=True):
    """As Volcano sends it: from v1.10 if `modern`."""
    meta = pod["metadata"]
    job = meta.get("annotations", {}).get("scheduling.k8s.io/group-name")
    made = {
        "UID": meta["uid"],
        "Job": f"default/{job}" if job else "",
        "Name": meta["name"],
        "Namespace": "default",
    }
    return made | {"NodeName": on, "Status": status, "Pod": pod} | ({"TaskRole": ""} if modern else {})


def node_info(name, *tasks):
    return {"Name": name, "Tasks": {f"default/{each['Name']}": each for each in tasks}}


def job_info(group, *tasks, nested=True):
    """The PodGroup is as in the CRD if `nested`, which is from v1.14."""
    meta, spec = group["metadata"], group["spec"]
    flat = meta | {
        "Spec": {"MinMember": spec["minMember"], "MinResources": spec.get("minResources")},
        "Status": {},
    }
    return {
        "Name": meta["name"],
        "Namespace": "default",
        "Queue": spec["queue"],
        "PodGroup": group if nested else flat,
        "Tasks": {each["UID"]: each for each in tasks},
    }
