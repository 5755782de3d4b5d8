"""NUMA-aware placement (docs/numa.md) and overcommit (docs/overcommit.md), which share the nodes' reports."""
