"""Faults during bursts, under the real kube-scheduler. docs/faults.md describes them."""
