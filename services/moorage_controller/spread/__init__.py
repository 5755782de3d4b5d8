"""Weighted spread: the controller's duties."""
