# Half of the pods in zone-a, 30% in zone-b and 20% in zone-c, at any number of replicas.
apiVersion: moorage.dev/v1alpha1
kind: SpreadPolicy
metadata:
  name: web
spec:
  podSelector:
    matchLabels: {app: web}
  groups:
    - {name: zone-a, weight: 5, nodeSelector: {matchLabels: {topology.kubernetes.io/zone: zone-a}}}
    - {name: zone-b, weight: 3, nodeSelector: {matchLabels: {topology.kubernetes.io/zone: zone-b}}}
    - {name: zone-c, weight: 2, nodeSelector: {matchLabels: {topology.kubernetes.io/zone: zone-c}}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 200
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: nginx
          resources:
            requests: {cpu: 100m, memory: 64Mi}
