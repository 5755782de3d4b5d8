"""The node agent: reports NUMA topology from a stock kubelet and sysfs."""
