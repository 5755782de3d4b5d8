# 30% on demand and 70% on preemptible nodes, with no extender: each pod is given its group as node affinity.
# Pods that are created before the policy is Ready are not gated, so apply the two objects one after the other.
apiVersion: moorage.dev/v1alpha1
kind: SpreadPolicy
metadata: {name: api}
spec:
  podSelector: {matchLabels: {app: api}}
  enforceAt: Admission
  groups:
    - {name: on-demand, nodeSelector: {matchLabels: {capacity: on-demand}}, weight: 3}
    - name: preemptible
      nodeSelector: {matchLabels: {capacity: preemptible}}
      weight: 7
      tolerations: [{key: preemptible, operator: Exists, effect: NoSchedule}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: api}
spec:
  replicas: 20
  selector: {matchLabels: {app: api}}
  template:
    metadata: {labels: {app: api}}
    spec:
      containers: [{name: api, image: example.com/api}]
