# The objects of nodes-grouping: two pods in "east" for each one in "west", and none elsewhere.
# Without that project installed, `moorage crds --upstream` prints the two kinds.
apiVersion: group.kubeedge.io/v1alpha1
kind: NodeGroup
metadata:
  name: east
spec:
  matchLabels: {topology.kubernetes.io/zone: zone-a}
---
apiVersion: group.kubeedge.io/v1alpha1
kind: NodeGroup
metadata:
  name: west
spec:
  matchLabels: {topology.kubernetes.io/zone: zone-b}
---
apiVersion: policy.kubeedge.io/v1alpha1
kind: PropagationPolicy
metadata:
  name: edge
spec:
  resourceSelectors:
    - {apiVersion: apps/v1, kind: Deployment, name: edge}
  placement:
    staticWeightList:
      - {nodeGroupNames: [east], weight: 2}
      - {nodeGroupNames: [west], weight: 1}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: edge
spec:
  replicas: 30
  selector:
    matchLabels: {app: edge}
  template:
    metadata:
      labels: {app: edge}
    spec:
      containers:
        - name: edge
          image: nginx
          resources:
            requests: {cpu: 100m, memory: 64Mi}
