{{- include "moorage.service" (dict "root" . "name" "controller" "values" .Values.controller "api" true "redis" true "settings" true "headless" true) }}
{{- include "moorage.role" (list . "" "controller") }}
rules:
  # Annotations: wake-ups and deletion costs, volume allocations, overcommit ratios.
  - apiGroups: [""]
    resources: [pods, persistentvolumeclaims, nodes, nodes/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods/eviction, events]
    verbs: [create]
  - apiGroups: [moorage.dev]
    resources: [placementrules/status, queuepolicies/status, spreadpolicies/status]
    verbs: [get, patch]
  - apiGroups: [group.kubeedge.io]
    resources: [nodegroups/status]
    verbs: [get, patch]
  - apiGroups: [policy.kubeedge.io]
    resources: [propagationpolicies/status]
    verbs: [get, patch]
  - apiGroups: [overcommit.katalyst.kubewharf.io]
    resources: [nodeovercommitconfigs/status]
    verbs: [get, patch]
