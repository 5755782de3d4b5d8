"""A model of how a kubelet admits one pod, with a module for each of its managers.

It follows Kubernetes 1.34 with the default feature gates.
"""
