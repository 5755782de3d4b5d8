"""NUMA topology and overcommit."""
