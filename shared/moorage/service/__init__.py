"""Plumbing that every service shares: logs, HTTP, health and shutdown."""
