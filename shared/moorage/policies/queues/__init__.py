"""Limits on Volcano's queues: running jobs, resources, node classes and evictions."""
