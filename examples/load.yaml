# Two nodes with 16 CPUs, a ceiling of 65% on their load, and 10 pods that request far less than they use.
# It needs metrics-server; see docs/load.md.
apiVersion: v1
kind: Node
metadata:
  name: quiet
  labels: {kubernetes.io/hostname: quiet, example.com/pool: video}
status:
  capacity: {cpu: "16", memory: 64Gi, pods: "110"}
  allocatable: {cpu: "16", memory: 64Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: busy
  labels: {kubernetes.io/hostname: busy, example.com/pool: video}
status:
  capacity: {cpu: "16", memory: 64Gi, pods: "110"}
  allocatable: {cpu: "16", memory: 64Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: moorage.dev/v1alpha1
kind: LoadPolicy
metadata:
  name: video
spec:
  podSelector:
    matchLabels: {app: encoder}
  nodeSelector:
    matchLabels: {example.com/pool: video}
  ceilings: {cpu: 65, memory: 90}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: encoder
spec:
  replicas: 10
  selector:
    matchLabels: {app: encoder}
  template:
    metadata:
      labels: {app: encoder}
    spec:
      nodeSelector: {example.com/pool: video}
      containers:
        - name: encoder
          image: example.com/encoder
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {cpu: 2400m}
