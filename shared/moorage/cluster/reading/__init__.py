"""Reads Kubernetes objects into records. Each struct here names only the fields that Moorage uses."""
