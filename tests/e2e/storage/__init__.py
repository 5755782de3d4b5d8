"""Local storage under the real scheduler."""
