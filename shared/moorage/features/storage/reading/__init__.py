"""Reads storage objects into records."""
