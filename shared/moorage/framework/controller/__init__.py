"""What a feature needs in order to write to the cluster."""
