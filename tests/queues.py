"""Objects for tests of queue limits on plain pods."""

from tests.e2e.builders import manifest, template
from tests.volcano import GPU, MODEL, USER

PATHS = ("Scheduling", "Admission")


def selecting(*limits, name="limits", **spec):
    spec = {"podSelector": {"matchLabels": {"workload": "training"}}, "limits": list(limits), **spec}
    return manifest("moorage.dev/v1alpha1", "QueuePolicy", name, spec=spec)


def per_user(gpus=None, **more):
    return {"per": "Label", "label": USER, **({} if gpus is None else {"resources": {GPU: gpus}}), **more}


def per_model(model, gpus):
    return per_user(gpus, nodeSelector={"matchLabels": {MODEL: model}})


def budget(hours, period="Month"):
    return {"period": period, "hours": {GPU: hours}}


def training(app, *, user="ana", gpus=1, model=None, **spec):
    """A pod template."""
    made = template(app, **spec, **({"nodeSelector": {MODEL: model}} if model else {}))
    made["metadata"]["labels"] |= {"workload": "training", **({USER: user} if user else {})}
    made["spec"]["containers"][0]["resources"] = {"limits": {GPU: gpus}}
    return made


def job(name, size, *, backoff_limit=0, **options):
    pods = training(name, restartPolicy="Never", **options)
    spec = {"parallelism": size, "completions": size, "backoffLimit": backoff_limit, "template": pods}
    return manifest("batch/v1", "Job", name, spec=spec)
