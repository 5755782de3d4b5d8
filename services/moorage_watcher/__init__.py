"""Lists and watches the cluster, and publishes what policies read to Redis."""
