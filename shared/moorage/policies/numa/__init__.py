"""NUMA-aware placement: offers a pod only the nodes whose kubelet would admit it."""
