# A change to the cluster in cluster.yaml: 12 replicas of "web", and at most 7 of them on spot nodes.
#
#   moorage simulate --cluster examples/cluster.yaml --apply examples/change.yaml
#
# With at most 3 on on-demand nodes, two replicas find no place.
apiVersion: moorage.dev/v1alpha1
kind: SpreadPolicy
metadata:
  name: web
spec:
  podSelector:
    matchLabels: {app: web}
  groups:
    - {name: on-demand, weight: 1, max: 3, nodeSelector: {matchLabels: {capacity: on-demand}}}
    - {name: spot, weight: 3, max: 7, nodeSelector: {matchLabels: {capacity: spot}}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 12
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers: [{name: web, image: nginx}]
