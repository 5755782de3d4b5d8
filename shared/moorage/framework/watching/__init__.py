"""Follows the API server: for the watcher, and for the part of the controller that needs no Redis."""
