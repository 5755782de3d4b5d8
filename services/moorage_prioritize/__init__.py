"""Scores nodes."""
