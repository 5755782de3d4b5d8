"""The agent and the webhook against a real kubelet. Run with `make test-kubelet`."""
