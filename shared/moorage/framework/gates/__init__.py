"""Placement through a scheduling gate, for clusters whose scheduler takes no extender.

The webhook adds the gate. The controller pins the pod to a group of nodes, by adding node affinity, and
lifts the gate in the same patch. Any scheduler can then place the pod.
"""
