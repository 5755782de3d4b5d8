"""Kubernetes itself: its objects, its API and its files."""
