"""What `moorage validate` does."""
