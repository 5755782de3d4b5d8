# A server with two NUMA zones of 8 CPUs, and three pods that each pin 5.
# The scheduler sees 15 of 16 CPUs and would bind all three; the kubelet would fail the third.
#
# On a real node, `moorage agent` writes the CustomNodeResource.
apiVersion: v1
kind: Node
metadata:
  name: numa-1
  labels: {example.com/machine: two-zones}
status:
  allocatable: {cpu: "16", memory: 64Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: node.katalyst.kubewharf.io/v1alpha1
kind: CustomNodeResource
metadata:
  name: numa-1
status:
  topologyPolicy: SingleNUMANodeContainerLevel
  topologyZone:
    - type: Socket
      name: "0"
      children:
        - {type: Numa, name: "0", resources: {capacity: {cpu: "8"}, allocatable: {cpu: "8"}}}
        - {type: Numa, name: "1", resources: {capacity: {cpu: "8"}, allocatable: {cpu: "8"}}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: solver
spec:
  replicas: 3
  selector:
    matchLabels: {app: solver}
  template:
    metadata:
      labels: {app: solver}
    spec:
      nodeSelector: {example.com/machine: two-zones}
      containers:
        - name: solver
          image: nginx
          resources:
            limits: {cpu: "5", memory: 1Gi}
