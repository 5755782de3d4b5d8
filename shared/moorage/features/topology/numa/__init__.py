"""Predicts whether a kubelet's topology manager will admit a pod."""
