"""The chart on a kubeadm control plane with a real kubelet, a bridge network, kube-proxy and CoreDNS."""
