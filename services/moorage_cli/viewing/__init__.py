"""What `moorage explain` and `moorage state` do."""
