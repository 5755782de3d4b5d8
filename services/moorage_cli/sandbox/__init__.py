"""A real Kubernetes control plane on loopback, with made-up nodes, for the demo and the tests."""
