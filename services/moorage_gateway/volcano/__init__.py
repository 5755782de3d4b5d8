"""Volcano's extender protocol, v1.7 to v1.15 and later."""
