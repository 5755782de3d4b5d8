# For EKS, GKE, AKS and other clusters whose scheduler takes no extender: scheduling gates alone.
# Policies need `enforceAt: Admission`. See docs/gates.md.
gates:
  enabled: true
extender:
  enabled: false
