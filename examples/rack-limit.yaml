# Two racks that supply 12,000 W each, and 8 pods that draw 3,500 W. See docs/rules.md.
apiVersion: v1
kind: Node
metadata:
  name: rack-1-1
  labels: {example.com/rack: rack-1}
status:
  allocatable: {cpu: "64", memory: 512Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: rack-1-2
  labels: {example.com/rack: rack-1}
status:
  allocatable: {cpu: "64", memory: 512Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: rack-2-1
  labels: {example.com/rack: rack-2}
status:
  allocatable: {cpu: "64", memory: 512Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: moorage.dev/v1alpha1
kind: PlacementRule
metadata:
  name: rack-power
spec:
  podSelector:
    matchLabels: {app: trainer}
  limit:
    topologyKey: example.com/rack
    max: 12000
    amount: int(pod.annotations["example.com/watts"])
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: trainer
spec:
  replicas: 8
  selector:
    matchLabels: {app: trainer}
  template:
    metadata:
      labels: {app: trainer}
      annotations: {example.com/watts: "3500"}
    spec:
      containers:
        - name: trainer
          image: example.com/trainer
