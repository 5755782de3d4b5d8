"""The policies of docs/gates.md, on nodes with each provider's labels and taints."""

import pytest
import yaml

from tests.e2e.builders import deployment
from tests.e2e.tools.pages import blocks

POLICY, OTHER_GROUPS = map(yaml.safe_load, blocks("gates.md", "yaml"))
GROUPS = {"eks": POLICY["spec"]["groups"], **OTHER_GROUPS}
GKE, AKS = "cloud.google.com/gke-spot", "kubernetes.azure.com/scalesetpriority"
EKS, KARPENTER = "eks.amazonaws.com/capacityType", "karpenter.sh/capacity-type"
PROVIDERS = {
    "eks": ({EKS: "ON_DEMAND"}, {EKS: "SPOT"}, False),
    "karpenter": ({KARPENTER: "on-demand"}, {KARPENTER: "spot"}, False),
    "gke": ({}, {GKE: "true"}, True),
    "aks": ({}, {AKS: "spot"}, True),
}
"""The labels of on-demand and of spot nodes, and whether the second are taints too."""


@pytest.mark.parametrize("provider", GROUPS)
async def test_an_example_puts_seven_of_ten_pods_on_spot(site, provider):
    on_demand, spot, is_tainted = PROVIDERS[provider]
    await site.add_nodes(regular=1, labels=on_demand)
    (node,) = await site.add_nodes(spot=1, labels=spot)
    taints = [{"key": key, "value": value, "effect": "NoSchedule"} for key, value in spot.items()]
    await site.patch("Node", node, {"spec": {"taints": taints * is_tainted}})
    await site.patch("Namespace", site.namespace, {"metadata": {"labels": {"tier": "stateless"}}})
    await site.add_policy(
        POLICY | {"metadata": {"name": provider}, "spec": POLICY["spec"] | {"groups": GROUPS[provider]}}
    )

    await site.create(deployment(10))

    await site.expect(regular=3, spot=7)
