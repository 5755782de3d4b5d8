# Mostly spot nodes, with two or three pods on on-demand nodes. The two limits leave room
# for 10 of the 12 replicas, so two stay Pending until a max is raised.
apiVersion: moorage.dev/v1alpha1
kind: SpreadPolicy
metadata:
  name: worker
spec:
  podSelector:
    matchLabels: {app: worker}
  groups:
    - {name: on-demand, weight: 3, min: 2, max: 3, nodeSelector: {matchLabels: {capacity: on-demand}}}
    - {name: spot, weight: 7, max: 7, nodeSelector: {matchLabels: {capacity: spot}}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  replicas: 12
  selector:
    matchLabels: {app: worker}
  template:
    metadata:
      labels: {app: worker}
    spec:
      containers:
        - name: worker
          image: nginx
          resources:
            requests: {cpu: 100m, memory: 64Mi}
