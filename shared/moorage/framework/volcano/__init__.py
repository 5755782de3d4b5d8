"""Adapts the pipeline to Volcano, which asks about one node at a time."""
