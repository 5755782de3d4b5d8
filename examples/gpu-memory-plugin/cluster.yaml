# Two GPU nodes, a pod that runs on one, and a pod that fits on neither.
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Node, metadata: {name: gpu-1, labels: {example.com/gpu-memory: 24Gi}}}
  - {apiVersion: v1, kind: Node, metadata: {name: gpu-2, labels: {example.com/gpu-memory: 8Gi}}}
  - apiVersion: v1
    kind: Pod
    metadata: {name: serve, annotations: {example.com/gpu-memory: 12Gi}}
    spec: {nodeName: gpu-1}
  - apiVersion: v1
    kind: Pod
    metadata: {name: train, annotations: {example.com/gpu-memory: 16Gi}}
