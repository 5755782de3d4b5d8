"""Cuts Kubernetes JSON down to the model. Only the fields named here are ever decoded."""
