"""What features are built on: the policy classes, the scheduling pipeline, the cache and holds."""
