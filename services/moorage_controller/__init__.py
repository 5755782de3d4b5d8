"""The only central writer to the cluster."""
