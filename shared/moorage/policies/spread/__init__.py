"""Weighted spread over node groups."""
