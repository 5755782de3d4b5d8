# A server with 8 CPUs in a pool with a CPU ratio of 2, and 18 pods that each request 1.
# It needs the controller and the webhook; see docs/overcommit.md.
apiVersion: v1
kind: Node
metadata:
  name: dense-1
  labels:
    katalyst.kubewharf.io/overcommit_node_pool: dense
status:
  capacity: {cpu: "8", memory: 32Gi, pods: "110"}
  allocatable: {cpu: "8", memory: 32Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: overcommit.katalyst.kubewharf.io/v1alpha1
kind: NodeOvercommitConfig
metadata:
  name: dense
spec:
  nodeOvercommitSelectorVal: dense
  resourceOvercommitRatio: {cpu: "2"}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: idle
spec:
  replicas: 18
  selector:
    matchLabels: {app: idle}
  template:
    metadata:
      labels: {app: idle}
    spec:
      nodeSelector:
        katalyst.kubewharf.io/overcommit_node_pool: dense
      containers:
        - name: idle
          image: nginx
          resources:
            requests: {cpu: "1"}
