"""Faults during bursts, under the real kube-scheduler. docs/contributing/faults.md describes them."""
