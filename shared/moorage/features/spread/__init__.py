"""Weighted spread: divides each workload's pods among groups of nodes. See docs/spread.md."""
