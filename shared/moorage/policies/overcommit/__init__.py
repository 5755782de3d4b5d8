"""Safe overcommit: keeps pinned CPUs and pinned memory physical on nodes that show more than they have."""
