"""A fresh listing of the cluster, and how to read its objects."""

import asyncio
import re
from collections import Counter

GROUPS = {
    "/api/v1": ["pods", "nodes", "persistentvolumeclaims", "persistentvolumes"],
    "/apis/apps/v1": ["replicasets"],
    "/apis/storage.k8s.io/v1": ["storageclasses"],
    "/apis/moorage.dev/v1alpha1": [
        "spreadpolicies",
        "placementrules",
        "queuepolicies",
        "queueusages",
        "loadpolicies",
    ],
    "/apis/scheduling.volcano.sh/v1beta1": ["podgroups"],
    "/apis/csi.aliyun.com/v1alpha1": ["nodelocalstorages"],
    "/apis/node.katalyst.kubewharf.io/v1alpha1": ["customnoderesources"],
    "/apis/topology.node.k8s.io/v1alpha2": ["noderesourcetopologies"],
    "/apis/overcommit.katalyst.kubewharf.io/v1alpha1": ["nodeovercommitconfigs"],
}
PATHS = {plural: f"{root}/{plural}" for root, plurals in GROUPS.items() for plural in plurals}
_UNITS = {"": 1, "m": 0.001, "Ki": 2**10, "Mi": 2**20, "Gi": 2**30}


async def take_listing(session):
    """Objects by plural, then by `namespace/name` or `name`."""

    async def fetch(path):
        async with session.get(path) as response:
            if response.status == 404:  # A CRD that is not installed.
                return {}
            response.raise_for_status()
            return {key_of(item): item for item in (await response.json())["items"]}

    return dict(zip(PATHS, await asyncio.gather(*map(fetch, PATHS.values())), strict=True))


def key_of(item):
    return "/".join(filter(None, (item["metadata"].get("namespace"), item["metadata"]["name"])))


def number(quantity):
    digits, unit = re.fullmatch(r"([\d.]+)(\D*)", str(quantity)).groups()
    return float(digits) * _UNITS[unit]


def labels(item):
    return item["metadata"].get("labels", {})


def selects(selector, item):
    assert selector.keys() == {"matchLabels"}, f"the auditor cannot read {selector}"
    return selector["matchLabels"].items() <= labels(item).items()


def node_of(pod):
    return pod["spec"].get("nodeName")


def requested(pod, resource):
    containers = pod["spec"]["containers"]
    return sum(number(each.get("resources", {}).get("requests", {}).get(resource, 0)) for each in containers)


def claims_of(pod):
    names = (volume["persistentVolumeClaim"]["claimName"] for volume in pod["spec"].get("volumes", ()))
    return [f"{pod['metadata']['namespace']}/{name}" for name in names]


def home_of(volume):
    (term,) = volume["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"]
    return term["matchExpressions"][0]["values"][0]


def pods_by_owner(listing):
    """How many pods each owner has, by its UID."""
    return Counter(
        each["uid"] for pod in listing["pods"].values() for each in pod["metadata"].get("ownerReferences", ())
    )
