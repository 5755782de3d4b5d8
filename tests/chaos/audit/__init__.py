"""Judges a cluster from the API server's own objects. Nothing here imports Moorage."""
