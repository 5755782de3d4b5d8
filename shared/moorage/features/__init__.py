"""The built-in features. Each folder's `feature.py` declares its parts, and `registry` loads them."""

NAMES = ("rules", "queues", "spread", "storage", "topology", "load")
"""The features' folders, in the order in which they filter."""
