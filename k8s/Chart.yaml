apiVersion: v2
name: moorage
description: A Kubernetes scheduler extender that keeps placement limits exact during a burst
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.21.0-0"
