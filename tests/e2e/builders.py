"""Kubernetes objects for tests. A builder defaults everything, so a test shows only what decides it."""

GROUP = "example.com/group"  # The node label that tests spread over.


def manifest(api_version, kind, name, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


def template(app, **spec):
    containers = [{"name": "main", "image": "example.com/app"}]
    return {"metadata": {"labels": {"app": app}}, "spec": {"containers": containers, **spec}}


def pod(name, *, app="web", **spec):
    made = template(app, **spec)
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, **made["metadata"]},
        "spec": made["spec"],
    }


def replicated(kind, replicas, *, app="web", pod_spec=None, **spec):
    pods = {"selector": {"matchLabels": {"app": app}}, "template": template(app, **(pod_spec or {}))}
    return manifest("apps/v1", kind, app, spec={"replicas": replicas, **pods, **spec})


def deployment(replicas, *, app="web", surge="25%", **pod_spec):
    """Rolls with `maxUnavailable: 0`, under which one stuck pod stops the whole update."""
    strategy = {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": 0}}
    return replicated("Deployment", replicas, app=app, pod_spec=pod_spec, strategy=strategy)


def job(parallelism, *, app="web"):
    pods = template(app, restartPolicy="Never")
    return manifest("batch/v1", "Job", app, spec={"parallelism": parallelism, "template": pods})


def group(name, weight=1, **limits):
    return {"name": name, "nodeSelector": {"matchLabels": {GROUP: name}}, "weight": weight, **limits}


def spread_policy(*groups, app="web", **spec):
    spec = {"podSelector": {"matchLabels": {"app": app}}, "groups": list(groups), **spec}
    return manifest("moorage.dev/v1alpha1", "SpreadPolicy", app, spec=spec)


def five_three_two(**spec):
    return spread_policy(group("a", 5), group("b", 3), group("c", 2), **spec)


def node_group(name, **spec):
    """Lives in `default`, where nodes-grouping looks for it. Without a spec it selects the group `name`."""
    made = manifest(
        "group.kubeedge.io/v1alpha1", "NodeGroup", name, spec=spec or {"matchLabels": {GROUP: name}}
    )
    made["metadata"]["namespace"] = "default"
    return made


def propagation_policy(*entries, app="web"):
    """Each entry is a weight, followed by the names of the NodeGroups that share it."""
    spec = {
        "resourceSelectors": [{"apiVersion": "apps/v1", "kind": "Deployment", "name": app}],
        "placement": {
            "staticWeightList": [{"weight": weight, "nodeGroupNames": names} for weight, *names in entries]
        },
    }
    return manifest("policy.kubeedge.io/v1alpha1", "PropagationPolicy", app, spec=spec)


def condition(status, condition_type):
    return next((entry for entry in status.get("conditions", []) if entry["type"] == condition_type), {})


ZONE = "topology.kubernetes.io/zone"
HOSTNAME = "kubernetes.io/hostname"


def spread_over(key, max_skew=1, *, app="web", **fields):
    """The part of a pod's spec that spreads an app's pods over the values of a node label."""
    constraint = {"topologyKey": key, "maxSkew": max_skew, "whenUnsatisfiable": "DoNotSchedule", **fields}
    return {"topologySpreadConstraints": [constraint | {"labelSelector": {"matchLabels": {"app": app}}}]}


def pod_affinity(key, *, app="web", kind="podAffinity"):
    term = {"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}}
    return {"affinity": {kind: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}}


def anti_affinity(key, *, app="web"):
    return pod_affinity(key, app=app, kind="podAntiAffinity")
