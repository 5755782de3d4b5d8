# Training pods go only to nodes whose GPUs are large enough, and prefer the rack that has their data.
apiVersion: moorage.dev/v1alpha1
kind: PlacementRule
metadata:
  name: training
spec:
  podSelector:
    matchLabels: {workload: training}
  require: int(node.labels["gpu-memory"]) >= int(pod.annotations["example.com/gpu-memory"])
  reason: node's GPUs are too small
  score: 'node.labels["rack"] == pod.labels["data-rack"] ? 10 : 0'
