"""simulate, doctor and the monitoring files, against the sandbox."""
