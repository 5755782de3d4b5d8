"""Local storage: a pod goes only where all its volumes fit together."""
