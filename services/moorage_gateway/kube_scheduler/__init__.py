"""kube-scheduler's extender protocol."""
