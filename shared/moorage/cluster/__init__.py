"""Pods, nodes, workloads, jobs and volumes as compact records, and the cluster's state in memory."""
